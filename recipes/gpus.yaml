# Common cards by compute capability, after NVIDIA's "CUDA GPUs" list. A name is matched without its
# brand (NVIDIA, GeForce, Tesla), spacing, case or suffix, so "RTX 3080" covers the 3080 Ti too.
"3.0": [GTX 660, GTX 670, GTX 680, GTX 690, GTX 760, GTX 770, K10, GRID K520, Quadro K2000,
  Quadro K4000, Quadro K4200, Quadro K5000]
"3.5": [GTX 780, GTX Titan, K20, K40, Quadro K6000]
"3.7": [K80]
"5.0": [GTX 750, GTX 950M, GTX 960M, 940M, M10, Quadro K620, Quadro K2200]
"5.2": [GTX 950, GTX 960, GTX 970, GTX 980, GTX Titan X, M4, M40, M60, Quadro M4000, Quadro M6000]
"6.0": [P100, Quadro GP100]
"6.1": [GT 1030, GTX 1050, GTX 1060, GTX 1070, GTX 1080, Titan X, Titan Xp, MX150, MX250, P4, P40,
  Quadro P1000, Quadro P2000, Quadro P4000, Quadro P5000, Quadro P6000]
"7.0": [V100, Titan V, Quadro GV100]
"7.5": [GTX 1650, GTX 1660, RTX 2060, RTX 2070, RTX 2080, Titan RTX, T4, T1000, Quadro RTX 4000,
  Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000]
"8.0": [A30, A100, A800]
"8.6": [RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090, A2, A10, A16, A40, RTX A2000, RTX A4000,
  RTX A4500, RTX A5000, RTX A5500, RTX A6000]
"8.9": [RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, L4, L20, L40, RTX 2000 Ada, RTX 4000 Ada,
  RTX 5000 Ada, RTX 6000 Ada]
"9.0": [H20, H100, H200, H800, GH200]
"10.0": [B100, B200, GB200]
"10.3": [B300, GB300]
"12.0": [RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX PRO 4000, RTX PRO 5000, RTX PRO 6000]
