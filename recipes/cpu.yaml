# Builds without CUDA. docs/development/data.md describes the format: each rule gives one further
# build to the releases that it names, and the rules are in order of preference.
#
# Sources. The index's builds: their wheels' file names. PyTorch's own: its page of previous
# versions. conda-forge's: the channel, for the releases whose torchvision it has too.
# tensorflow-metal: the table in its description.
builds:
  tensorflow:
    linux-64: &tensorflow
      - {releases: "<2.1", dist: tensorflow}
      - {releases: ">=2.1", dist: tensorflow-cpu}
    win-64: *tensorflow
    osx-arm64:
      - {releases: "==2.9.*,<2.9.3", python: ">=3.8", dist: tensorflow-macos, accelerator: metal,
        requires: [tensorflow-metal==0.5.*]}
      - {releases: "==2.10.0", python: ">=3.8", dist: tensorflow-macos, accelerator: metal,
        requires: [tensorflow-metal==0.6.*]}
      - {releases: "==2.11.0", python: ">=3.8", dist: tensorflow-macos, accelerator: metal,
        requires: [tensorflow-metal==0.7.*]}
      - {releases: "==2.12.0", dist: tensorflow-macos, accelerator: metal,
        requires: [tensorflow-metal==0.8.*]}
      - {releases: "==2.13.*", dist: tensorflow, accelerator: metal,
        requires: [tensorflow-metal==1.0.*]}
      - {releases: ">=2.14,<2.18,!=2.15.0.post1", dist: tensorflow, accelerator: metal,
        requires: [tensorflow-metal>=1.1]}
      - {releases: "==2.18.*", dist: tensorflow, accelerator: metal,
        requires: [tensorflow-metal>=1.2]}
      - {releases: ">=2.13,!=2.15.0.post1", dist: tensorflow}

  # The index's wheels for Linux do not import without NVIDIA's.
  torch:
    linux-64:
      - {releases: ">=1.2", dist: torch, source: vendor, local: cpu}
      - {releases: ">=1.11,<2.11,!=2.0.1,!=2.1.1,!=2.2.*,!=2.5.0,!=2.9.0", dist: torch,
        source: conda-forge}
      - {releases: "==2.12.1", python: "==3.11", dist: torch, source: conda-forge}
      - {releases: "==2.13.0", python: ">=3.11,<3.13", dist: torch, source: conda-forge}
      # These hold their own CUDA, and so run without NVIDIA's.
      - {releases: "<1.11", dist: torch}
    linux-aarch64:
      - {releases: ">=2.6", dist: torch, source: vendor, local: cpu}
    win-64:
      - {releases: ">=1.7.1", dist: torch}
    osx-arm64:
      - {releases: ">=1.9,<1.12,!=1.9.1", python: ">=3.8", dist: torch}
      - {releases: ">=1.12,<2", python: ">=3.8,<3.11", dist: torch, accelerator: metal}
      - {releases: ">=2,<2.6", python: "<3.13", dist: torch, accelerator: metal}
      - {releases: ">=2.6", dist: torch, accelerator: metal}

  # The index no longer has the earlier releases of jaxlib.
  jax:
    linux-64: &jax
      - {releases: "==0.4.13", dist: jax, extra: cpu}
      - {releases: ">=0.4.18", dist: jax, extra: cpu}
    linux-aarch64: *jax
    osx-arm64: *jax

  onnxruntime:
    linux-64: &onnxruntime
      - {releases: "!=1.20.2", dist: onnxruntime}
    linux-aarch64: *onnxruntime
    win-64: *onnxruntime
    osx-arm64:
      - {releases: ">=1.12,!=1.14.0,!=1.20.2", python: ">=3.8", dist: onnxruntime}

# Packages that are of no use without CUDA, besides the parts of CUDA itself.
needs_cuda: [apex, causal-conv1d, cupy, cupy-cuda11x, cupy-cuda12x, cupy-cuda13x, faiss-gpu,
  faiss-gpu-cu11, faiss-gpu-cu12, fbgemm-gpu, flash-attn, flashinfer-python, liger-kernel, mamba-ssm,
  nvidia-nccl-cu11, nvidia-nccl-cu12, nvidia-nccl-cu13, pycuda, tensorrt, transformer-engine, triton,
  vllm, xformers]
