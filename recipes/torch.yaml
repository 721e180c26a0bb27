# PyTorch's CUDA builds. docs/development/data.md describes the format: each row states only what
# changed since the row above it, and each further build what differs from its row.
#
# Sources. The index's builds: each release's wheels. Versions, dates and Pythons are from their file
# names and upload times, CUDA from torch/version.py, cuDNN and libraries from the NVIDIA wheels that
# they require, and architectures from their kernels. PyTorch's own builds, and the cuDNN that old
# wheels carry: the build scripts and release matrices in pytorch/builder and pytorch/test-infra.
# conda-forge's builds: its pytorch-cpu-feedstock, and the channel for the Pythons.
framework: torch
title: PyTorch
recipe: torch
aliases: ['pytorch(-gpu|-cpu)?']
dependants: [torch(vision|audio|text|metrics|-geometric), '(pytorch-)?lightning', accelerate,
  bitsandbytes, deepspeed, fairscale, fastai, kornia, open-clip-torch, openai-whisper, peft,
  sentence-transformers, timm, trl, ultralytics, vllm, xformers]
training: [torch.optim, torch.autograd.grad, pytorch_lightning.Trainer, lightning.Trainer,
  lightning.pytorch.Trainer, .backward]
loading: [torch.utils.data, torch.utils.tensorboard, torchvision.datasets, torchvision.transforms]
computing: [torch.nn, torch.autograd, torch.no_grad, torch.inference_mode, torch.cuda, torch.device,
  torch.compile, torch.jit, torch.hub, torch.matmul, torch.einsum, torch.linalg, torchvision.models,
  pytorch_lightning, lightning, timm, peft]
recommends: [numpy]  # without which it warns on import
python2_requires: [future]
libraries_python: {"1.13": "3.10", "2.5": "3.12"}  # from the wheels of torchvision and torchaudio
pins_its_cuda: true
windows_advice: The default build for Windows has no CUDA. `envkit create torch-gpu` takes one from
  PyTorch's own index.
executable_stack: [torch/lib/libtorch_cpu.so]
vendor:
  title: PyTorch's own index
  variable: ENVKIT_TORCH_INDEX
  address: https://download.pytorch.org/whl
  page: "{local}/{package}/"
  packages: [torch, torchvision, torchaudio, torchcodec, xformers, fbgemm-gpu]

caps:
  # Before 2.3, libtorch_python.so looks for numpy's C API only under its numpy 1 name.
  - requirement: numpy<2
    releases: "<2.3"
    reason: this release is compiled against numpy 1
  - requirement: setuptools<70
    releases: "<2.2"
    reason: torch.utils.cpp_extension imports pkg_resources.packaging, which setuptools 70 removed
  - requirement: pillow<7
    releases: "<1.4"
    reason: its torchvision imports PILLOW_VERSION, which Pillow 7 removed

releases:
  linux-64:
    # Up to 1.12 the wheels carry their CUDA inside, so they load no libraries of the environment.
    - versions: {1.0.0: 2018-12-07, 1.0.1: 2019-02-05}
      dist: torch
      requires: [numpy]  # which it imports without declaring it
      python: ["2.7", "3.5", "3.6", "3.7"]
      cuda: "9.0"
      cudnn: "7.4"
      machine_code: ["3.5", "5.0", "6.0", "7.0"]
      ptx: ["5.0"]
      other_builds:
        - &cu100 {source: vendor, local: cu100, plain_version: true, cuda: "10.0",
          machine_code: ["3.5", "5.0", "6.0", "7.0", "7.5"]}
    - versions: {1.1.0: 2019-04-30}
      cudnn: "7.5"
      other_builds: [*cu100]
    - versions: {1.2.0: 2019-08-08}
      cuda: "10.0"
      cudnn: "7.6"
      machine_code: ["3.5", "5.0", "6.0", "6.1", "7.0", "7.5"]
    - versions: {1.3.0: 2019-10-10, 1.3.1: 2019-11-07}
      cuda: "10.1"
      machine_code: ["3.7", "5.0", "6.0", "6.1", "7.0", "7.5"]
      ptx: ["3.7"]
      other_builds:
        - &cu92 {source: vendor, local: cu92, cuda: "9.2", machine_code: ["3.7", "5.0", "6.0", "7.0"]}
    - versions: {1.4.0: 2020-01-15}
      python: ["2.7", "3.5", "3.6", "3.7", "3.8"]
      other_builds: [*cu92]
    - versions: {1.5.0: 2020-04-21, 1.5.1: 2020-06-18}
      python: ["3.5", "3.6", "3.7", "3.8"]
      cuda: "10.2"
      other_builds:
        - &cu101 {source: vendor, local: cu101, cuda: "10.1"}
        - *cu92
    - versions: {1.6.0: 2020-07-28}
      python: ["3.6", "3.7", "3.8"]
      machine_code: ["3.7", "5.0", "6.0", "7.0", "7.5"]
      ptx: []
      other_builds: [*cu101, *cu92]
    - versions: {1.7.0: 2020-10-27}
      other_builds:
        - &cu110 {source: vendor, local: cu110, cuda: "11.0", cudnn: "8.0",
          machine_code: ["3.7", "5.0", "6.0", "7.0", "7.5", "8.0"]}
        - *cu101
        - *cu92
    - versions: {1.7.1: 2020-12-10}
      python: ["3.6", "3.7", "3.8", "3.9"]
      other_builds: [*cu110, *cu101, *cu92]
    - versions: {1.8.0: 2021-03-04, 1.8.1: 2021-03-25}
      machine_code: ["3.7", "5.0", "6.0", "7.0"]
      other_builds:
        - &cu111 {source: vendor, local: cu111, cuda: "11.1", cudnn: "8.0",
          machine_code: &to_ampere ["3.7", "5.0", "6.0", "7.0", "7.5", "8.0", "8.6"]}
        - *cu101
    - versions: {1.9.0: 2021-06-15}
      other_builds: [*cu111]
    - versions: {1.9.1: 2021-09-20}
      other_builds:
        - *cu111
        - &conda112
          source: conda-forge
          python: ["3.7", "3.8"]
          cuda: "11.2"
          cudnn: "8.2"
          libraries: &cuda11 [libcublas.so.11, libcublasLt.so.11, libcudart.so.11.0, libcudnn.so.8,
            libcufft.so.10, libcurand.so.10, libcusolver.so.11, libcusparse.so.11]
          machine_code: ["3.5", "5.0", "6.0", "6.1", "7.0", "7.5", "8.0", "8.6"]
          ptx: ["5.0"]
    - versions: {1.10.0: 2021-10-21}
      other_builds:
        - &cu113 {source: vendor, local: cu113, cuda: "11.3", cudnn: "8.2", machine_code: *to_ampere}
        - *cu111
        - {<<: *conda112, python: ["3.9"]}
    - versions: {1.10.1: 2021-12-15}
      other_builds: [*cu113, *cu111]
    - versions: {1.10.2: 2022-01-27}
      other_builds: [*cu113, *cu111, {<<: *conda112, python: ["3.9"]}]
    - versions: {1.11.0: 2022-03-10}
      python: ["3.7", "3.8", "3.9", "3.10"]
      other_builds: [*cu113, {<<: *conda112, python: ["3.7", "3.8", "3.9"]}]
    - versions: {1.12.0: 2022-06-28, 1.12.1: 2022-08-05}
      other_builds:
        - &cu116 {source: vendor, local: cu116, cuda: "11.6", cudnn: "8.3", libraries: [],
          machine_code: *to_ampere}
        - {<<: *cu113, cudnn: "8.3"}
    - versions: {1.13.0: 2022-10-28, 1.13.1: 2022-12-15}
      python: ["3.7", "3.8", "3.9", "3.10", "3.11"]
      cuda: "11.7"
      cudnn: "8.5"
      libraries: [libcublas.so.11, libcublasLt.so.11, libcudart.so.11.0, libcudnn.so.8]
      machine_code: *to_ampere
      requires: []
      other_builds: [{<<: *cu116, python: ["3.7", "3.8", "3.9", "3.10"]}]
    - versions: {2.0.0: 2023-03-15, 2.0.1: 2023-05-08}
      python: ["3.8", "3.9", "3.10", "3.11"]
      libraries: *cuda11
      other_builds:
        - &cu118 {source: vendor, local: cu118, cuda: "11.8", cudnn: "8.7", libraries: [],
          machine_code: ["3.7", "5.0", "6.0", "7.0", "7.5", "8.0", "8.6", "9.0"]}
    - versions: {2.1.0: 2023-10-04, 2.1.1: 2023-11-15}
      cuda: "12.1"
      cudnn: "8.9"
      libraries: [libcublas.so.12, libcublasLt.so.12, libcudart.so.12, libcudnn.so.8,
        libcufft.so.11, libcurand.so.10, libcusolver.so.11, libcusparse.so.12]
      machine_code: &to_hopper ["5.0", "6.0", "7.0", "7.5", "8.0", "8.6", "9.0"]
      other_builds: [*cu118]
    - versions: {2.1.2: 2023-12-14}
      other_builds:
        - *cu118
        - &conda118 {source: conda-forge, python: ["3.10"], cuda: "11.8", libraries: *cuda11,
          machine_code: ["5.0", "6.0", "6.1", "7.0", "7.5", "8.0", "8.6", "8.9"], ptx: ["8.9"]}
    - versions: {2.2.0: 2024-01-30, 2.2.1: 2024-02-22, 2.2.2: 2024-03-27}
      python: ["3.8", "3.9", "3.10", "3.11", "3.12"]
      other_builds: [&cu118_on_wheels {<<: *cu118, libraries: *cuda11}]
    - versions: {2.3.0: 2024-04-24}
      other_builds: [*cu118_on_wheels]
    - versions: {2.3.1: 2024-06-05}
      other_builds: [*cu118_on_wheels, {<<: *conda118, python: ["3.11"]}]
    - versions: {2.4.0: 2024-07-24, 2.4.1: 2024-09-04}
      cudnn: "9.1"
      libraries: &cuda12 [libcublas.so.12, libcublasLt.so.12, libcudart.so.12, libcudnn.so.9,
        libcufft.so.11, libcurand.so.10, libcusolver.so.11, libcusparse.so.12]
      other_builds:
        - {source: vendor, local: cu124, cuda: "12.4"}
        - &cu118_on_cudnn9 {source: vendor, local: cu118, cuda: "11.8", cudnn: "9.1",
          machine_code: ["3.7", "5.0", "6.0", "7.0", "7.5", "8.0", "8.6", "9.0"],
          libraries: &cuda11_and_cudnn9 [libcublas.so.11, libcublasLt.so.11, libcudart.so.11.0,
            libcudnn.so.9, libcufft.so.10, libcurand.so.10, libcusolver.so.11, libcusparse.so.11]}
    - versions: {2.5.0: 2024-10-17}
      python: ["3.9", "3.10", "3.11", "3.12", "3.13"]
      cuda: "12.4"
      other_builds: [&cu121 {source: vendor, local: cu121, cuda: "12.1"}, *cu118_on_cudnn9]
    - versions: {2.5.1: 2024-10-29}
      other_builds:
        - *cu121
        - *cu118_on_cudnn9
        - {<<: *conda118, cudnn: "9.3", libraries: *cuda11_and_cudnn9}
    - versions: {2.6.0: 2025-01-29}
      other_builds: [{source: vendor, local: cu126, cuda: "12.6", cudnn: "9.5"}, *cu118_on_cudnn9]
    - versions: {2.7.0: 2025-04-23, 2.7.1: 2025-06-04}
      cuda: "12.6"
      cudnn: "9.5"
      other_builds:
        - &cu128 {source: vendor, local: cu128, cuda: "12.8", cudnn: "9.7", libraries: *cuda12,
          machine_code: &from_turing ["7.5", "8.0", "8.6", "9.0", "10.0", "12.0"]}
        - *cu118_on_cudnn9
    - versions: {2.8.0: 2025-08-06}
      cuda: "12.8"
      cudnn: "9.10"
      machine_code: &from_volta ["7.0", "7.5", "8.0", "8.6", "9.0", "10.0", "12.0"]
      other_builds:
        - &cu126 {source: vendor, local: cu126, cuda: "12.6", cudnn: "9.10", libraries: *cuda12,
          machine_code: *to_hopper}
        - {source: vendor, local: cu129, cuda: "12.9"}
    - versions: {2.9.0: 2025-10-15, 2.9.1: 2025-11-12}
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      other_builds:
        - *cu126
        - &cu130 {source: vendor, local: cu130, cuda: "13.0", cudnn: "9.13",
          machine_code: *from_turing,
          libraries: &cuda13 [libcublas.so.13, libcublasLt.so.13, libcudart.so.13, libcudnn.so.9,
            libcufft.so.12, libcurand.so.10, libcusolver.so.12, libcusparse.so.12]}
    - versions: {2.10.0: 2026-01-21}
      other_builds: [*cu126, *cu130]
    - versions: {2.11.0: 2026-03-23}
      cuda: "13.0"
      cudnn: "9.19"
      libraries: *cuda13
      machine_code: *from_turing
      other_builds: [{<<: *cu128, cudnn: "9.10"}, *cu126]
    - versions: {2.12.0: 2026-05-13, 2.12.1: 2026-06-17}
      cudnn: "9.20"
      other_builds: [*cu126, &cu132 {source: vendor, local: cu132, cuda: "13.2"}]
    - versions: {2.13.0: 2026-07-08}
      other_builds: [*cu126, *cu132]
    - versions: {2.14.0: 2026-09-02, 2.14.1: 2026-09-30}
      cudnn: "9.24"
      other_builds: [*cu126, *cu132]
    - versions: {2.15.0: 2026-10-28}
      python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
      cuda: "13.2"
      cudnn: "9.26"
      libraries: [libcublas.so.13, libcublasLt.so.13, libcudart.so.13, libcudnn.so.9,
        libcufft.so.12, libcusolver.so.12, libcusparse.so.12]
    - versions: {2.16.0: 2026-12-17}
      cudnn: "9.28"
  linux-aarch64:
    - versions: {2.11.0: 2026-03-23}
      dist: torch
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      cuda: "13.0"
      cudnn: "9.19"
      libraries: *cuda13
      machine_code: ["8.0", "9.0", "10.0", "11.0", "12.0"]
      other_builds: [&cu126_on_arm {<<: *cu126, machine_code: ["8.0", "9.0"]}]
    - versions: {2.12.0: 2026-05-13, 2.12.1: 2026-06-17, 2.13.0: 2026-07-08}
      cudnn: "9.20"
      other_builds: [*cu126_on_arm, *cu132]
    - versions: {2.14.0: 2026-09-02, 2.14.1: 2026-09-30}
      cudnn: "9.24"
      other_builds: [*cu126_on_arm, *cu132]
    - versions: {2.15.0: 2026-10-28}
      python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
      cuda: "13.2"
      cudnn: "9.26"
      libraries: [libcublas.so.13, libcublasLt.so.13, libcudart.so.13, libcudnn.so.9,
        libcufft.so.12, libcusolver.so.12, libcusparse.so.12]
    - versions: {2.16.0: 2026-12-17}
      cudnn: "9.28"
  # The index has only CPU builds for Windows. PyTorch's own carry their CUDA inside.
  win-64:
    - versions: {1.0.0: 2018-12-07, 1.0.1: 2019-02-05, 1.1.0: 2019-04-30, 1.2.0: 2019-08-08}
      source: vendor
      dist: torch
      requires: [numpy]
      local: cu100
      plain_version: true
      python: ["3.5", "3.6", "3.7"]
      cuda: "10.0"
      cudnn: "7.4"
      machine_code: ["3.5", "5.0", "6.0", "6.1", "7.0", "7.5"]
    - versions: {1.3.0: 2019-10-10, 1.3.1: 2019-11-07}
      local: cu101
      cuda: "10.1"
      cudnn: "7.6"
      machine_code: &windows_to_turing ["3.7", "5.0", "6.0", "6.1", "7.0", "7.5"]
    - versions: {1.4.0: 2020-01-15}
      python: ["3.5", "3.6", "3.7", "3.8"]
    - versions: {1.5.0: 2020-04-21, 1.5.1: 2020-06-18}
      plain_version: false
    - versions: {1.6.0: 2020-07-28}
      python: ["3.6", "3.7", "3.8"]
    - versions: {1.7.0: 2020-10-27}
      <<: *cu110
      other_builds: [&windows_cu101 {<<: *cu101, cudnn: "7.6", machine_code: *windows_to_turing}]
    - versions: {1.7.1: 2020-12-10}
      python: ["3.6", "3.7", "3.8", "3.9"]
      other_builds: [*windows_cu101]
    - versions: {1.8.0: 2021-03-04}
      <<: *cu111
      other_builds: [{<<: *windows_cu101, local: cu102, plain_version: true, cuda: "10.2"}]
    - versions: {1.8.1: 2021-03-25, 1.9.0: 2021-06-15, 1.9.1: 2021-09-20}
      other_builds: [&windows_cu102 {<<: *windows_cu101, local: cu102, cuda: "10.2"}]
    - versions: {1.10.0: 2021-10-21, 1.10.1: 2021-12-15, 1.10.2: 2022-01-27}
      <<: *cu113
      other_builds: [*windows_cu102]
    - versions: {1.11.0: 2022-03-10}
      python: ["3.7", "3.8", "3.9", "3.10"]
    - versions: {1.12.0: 2022-06-28, 1.12.1: 2022-08-05}
      <<: *cu116
      other_builds: [{local: cu113, cuda: "11.3"}]
    - versions: {1.13.0: 2022-10-28, 1.13.1: 2022-12-15}
      local: cu117
      requires: []
      cuda: "11.7"
      cudnn: "8.5"
      other_builds: [*cu116]
    - versions: {2.0.0: 2023-03-15, 2.0.1: 2023-05-08}
      <<: *cu118
      python: ["3.8", "3.9", "3.10", "3.11"]
      other_builds: [{local: cu117, cuda: "11.7", cudnn: "8.5", machine_code: *to_ampere}]
    - versions: {2.1.0: 2023-10-04, 2.1.1: 2023-11-15, 2.1.2: 2023-12-14}
      <<: *cu121
      cudnn: "8.8"
      machine_code: *to_hopper
      other_builds: [*cu118]
    - versions: {2.2.0: 2024-01-30, 2.2.1: 2024-02-22, 2.2.2: 2024-03-27, 2.3.0: 2024-04-24,
        2.3.1: 2024-06-05}
      python: ["3.8", "3.9", "3.10", "3.11", "3.12"]
      other_builds: [*cu118]
    - versions: {2.4.0: 2024-07-24, 2.4.1: 2024-09-04}
      local: cu124
      cuda: "12.4"
      cudnn: "9.1"
      other_builds: [*cu121, &windows_cu118 {local: cu118, cuda: "11.8", cudnn: "9.1"}]
    - versions: {2.5.0: 2024-10-17, 2.5.1: 2024-10-29}
      python: ["3.9", "3.10", "3.11", "3.12"]
      other_builds: [*cu121, *windows_cu118]
    - versions: {2.6.0: 2025-01-29}
      python: ["3.9", "3.10", "3.11", "3.12", "3.13"]
      local: cu126
      cuda: "12.6"
      cudnn: "9.5"
      other_builds: [{local: cu124, cuda: "12.4", cudnn: "9.1"}, *windows_cu118]
    - versions: {2.7.0: 2025-04-23, 2.7.1: 2025-06-04}
      other_builds: [{<<: *cu128, libraries: []}, *windows_cu118]
    - versions: {2.8.0: 2025-08-06}
      local: cu128
      cuda: "12.8"
      cudnn: "9.10"
      machine_code: *from_volta
      other_builds: [&windows_cu126 {<<: *cu126, libraries: []}, {local: cu129, cuda: "12.9"}]
    - versions: {2.9.0: 2025-10-15, 2.9.1: 2025-11-12, 2.10.0: 2026-01-21}
      python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
      other_builds: [*windows_cu126, {<<: *cu130, libraries: []}]
    - versions: {2.11.0: 2026-03-23}
      local: cu130
      cuda: "13.0"
      cudnn: "9.19"
      machine_code: *from_turing
      other_builds: [{local: cu128, cuda: "12.8", cudnn: "9.10"}, *windows_cu126]
    - versions: {2.12.0: 2026-05-13, 2.12.1: 2026-06-17, 2.13.0: 2026-07-08, 2.14.0: 2026-09-02,
        2.14.1: 2026-09-30}
      cudnn: "9.20"
      other_builds: [*windows_cu126, *cu132]
