another platform loses only what it cannot have:
  command: export tf2.9-gpu pandas<2 shapes window conda-forge::nccl --platform win-64 -o out
  expected:
    win-64: [cudnn 8.9.7.29 -> 8.9.7.1, nccl 2.20 -> None, window 1 -> None]
