packages keep within the caps:
  command: create tf2.9-gpu pandas charts conda-forge::ffmpeg
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29, ffmpeg 7]
    pip: [charts 3, fonts 3, numpy 1.26.4, nvidia-cuda-nvcc-cu11 11.8.89, pandas 2.3.0,
      protobuf 3.19.6, tensorflow 2.9.3]

companions suit the release and its CUDA:
  command: create tf2.9-gpu tensorflow-probability cupy
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29]
    pip: [cupy-cuda11x 13.0, numpy 1.26.4, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6,
      tensorflow 2.9.3, tensorflow-probability 0.17.0]

a companion that is a dependency suits the release:
  command: create torch2.5-gpu timm --python 3.10
  expected:
    frameworks: [torch 2.5.1]
    stack: [python 3.10, cuda 12.4, cudnn 9.1, source index]
    pip: [numpy 2.2.0, nvidia-cublas-cu12 12.4, nvidia-cuda-runtime-cu12 12.4,
      nvidia-cudnn-cu12 9.1, nvidia-cufft-cu12 12.4, nvidia-curand-cu12 12.4,
      nvidia-cusolver-cu12 12.4, nvidia-cusparse-cu12 12.4, timm 1.0, torch 2.5.1,
      torchvision 0.20.1]

a package that needs what a cap forbids is refused:
  command: create tf2.9-gpu pandas==3.0.0
  refusal_names: [pandas, numpy<2]
  expected:
    status: 1

two frameworks share one CUDA:
  command: create torch2.7-gpu tf2.18-gpu --python 3.10
  expected:
    frameworks: [torch 2.7.1, tensorflow 2.18.1]
    stack: [python 3.10, cuda 12.6, cudnn 9.5, source index]
    pip: [numpy 2.2.0, nvidia-cublas-cu12 12.6, nvidia-cuda-nvcc-cu12 12.6.85,
      nvidia-cuda-runtime-cu12 12.6, nvidia-cudnn-cu12 9.5, nvidia-cufft-cu12 12.6,
      nvidia-curand-cu12 12.6, nvidia-cusolver-cu12 12.6, nvidia-cusparse-cu12 12.6,
      tensorflow 2.18.1, torch 2.7.1]

two frameworks with no CUDA in common are refused:
  command: create tf2.9-gpu torch2.11-gpu
  expected:
    status: 1
    error: cuda-mismatch

a framework that arrives as a dependency suits the CUDA:
  command: create tf2.18-gpu lightning --python 3.10
  expected:
    frameworks: [tensorflow 2.18.1, torch 2.10.0]
    stack: [python 3.10, cuda 12.8, cudnn 9.10, source index]
    pip: [lightning 2.0, numpy 2.2.0, nvidia-cublas-cu12 12.8, nvidia-cuda-nvcc-cu12 12.8.93,
      nvidia-cuda-runtime-cu12 12.8, nvidia-cudnn-cu12 9.10, nvidia-cufft-cu12 12.8,
      nvidia-curand-cu12 12.8, nvidia-cusolver-cu12 12.8, nvidia-cusparse-cu12 12.8,
      tensorflow 2.18.1, torch 2.10.0]
