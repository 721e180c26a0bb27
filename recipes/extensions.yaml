# Compiling extensions against a framework. docs/development/data.md describes the format.
#
# Sources. The architectures: `supported_arches` in each release's torch/utils/cpp_extension.py, less
# those of Jetson boards. The variables: each package's setup.py. The archives: NVIDIA's manifest.
# The wheels: each maker's setup.py or installation page, and the matrix of its release workflow.

# With nvcc come the runtime's headers and CCCL. The second has the stub that `-lcuda` links to.
conda_packages: [cuda-nvcc-impl, cuda-driver-dev, cuda-cudart-dev, cuda-cudart-static,
  cuda-profiler-api]
python_packages: [ninja, setuptools, wheel]

# conda-forge has no nvcc for CUDA 11, and the last of NVIDIA's serves every minor version.
redist:
  title: NVIDIA's redistributable archives
  variable: ENVKIT_NVIDIA_REDIST
  address: https://developer.download.nvidia.com/compute/cuda/redist
  version: 11.8.0
  components: [cuda_nvcc, cuda_cudart, cuda_cccl, cuda_profiler_api]

frameworks:
  torch:
    headers: [cublas, cusolver, cusparse]  # which ATen's own headers include
    architecture_variable: TORCH_CUDA_ARCH_LIST
    architectures:  # what each release adds
      "1.0": ["3.5", "3.7", "5.0", "5.2", "6.0", "6.1", "7.0", "7.5"]
      "1.7": ["8.0"]
      "1.8": ["8.6"]
      "2.0": ["8.9", "9.0"]
      "2.7": ["10.0", "12.0"]
      "2.9": ["10.3", "11.0", "12.1"]

# For every build. Many setup scripts otherwise leave out their kernels where they see no GPU.
variables: {FORCE_CUDA: "1"}

# Packages that are known to compile against the framework. Any other is recognised by its source.
packages:
  apex:
    modules: [apex_C, amp_C, fused_layer_norm_cuda, fused_adam_cuda]
    repository: https://github.com/NVIDIA/apex
    variables: {APEX_CPP_EXT: "1", APEX_CUDA_EXT: "1"}
  causal-conv1d:
    modules: [causal_conv1d_cuda]
    skips_download: CAUSAL_CONV1D_FORCE_BUILD
    wheels:
      host: &github {title: GitHub, variable: ENVKIT_GITHUB_RELEASES, address: "https://github.com"}
      file: "Dao-AILab/causal-conv1d/releases/download/v{version}/\
        causal_conv1d-{version}+cu{cuda}torch{minor}cxx11abi{abi}-cp{python}-cp{python}-linux_x86_64.whl"
      cuda_tags: &cuda_tags ["11", "12", "13", "118", "122", "123"]
      releases: {"1.2.2.post1": ">=1.12,<2.4", "1.4.0": ">=2.0,<2.5", "1.5.0.post8": ">=2.1,<2.7",
        "1.5.4": ">=2.4,<2.10", "1.6.1": ">=2.6,<2.11"}
  detectron2:
    repository: https://github.com/facebookresearch/detectron2
    wheels:
      host: &meta {title: Meta's files, variable: ENVKIT_META_FILES,
        address: "https://dl.fbaipublicfiles.com"}
      page: detectron2/wheels/cu{cuda}/torch{minor}/index.html
      releases: {"0.6": ">=1.8,<1.11"}
  diff-gaussian-rasterization: {is_in_project: true}
  flash-attn:
    modules: [flash_attn_cuda, flash_attn_2_cuda]
    asked_for_by: {attn_implementation: flash_attention_2}
    skips_download: FLASH_ATTENTION_FORCE_BUILD
    gigabytes_per_job: 9
    wheels:
      host: *github
      file: "Dao-AILab/flash-attention/releases/download/v{version}/\
        flash_attn-{version}+cu{cuda}torch{minor}cxx11abi{abi}-cp{python}-cp{python}-linux_x86_64.whl"
      cuda_tags: *cuda_tags
      releases: {"2.5.8": ">=1.12,<2.4", "2.6.3": ">=2.0,<2.5", "2.7.4.post1": ">=2.2,<2.7",
        "2.8.3": ">=2.4,<2.9"}
  horovod: {build_requires: [cmake<4]}
  kaolin:
    repository: https://github.com/NVIDIAGameWorks/kaolin
    wheels:
      host: {title: Kaolin's files, variable: ENVKIT_KAOLIN_FILES,
        address: "https://nvidia-kaolin.s3.us-east-2.amazonaws.com"}
      page: torch-{torch}_cu{cuda}.html
      releases: {"0.13": ">=1.10,<1.14", "0.18": ">=2.3,<2.9"}
  llama-cpp-python:
    has_cpu_build: true
    variables: {CMAKE_ARGS: "-DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES={architectures}"}
    build_requires: [cmake]
    wheels:
      host: {title: llama-cpp-python's index, variable: ENVKIT_LLAMA_CPP_INDEX,
        address: "https://abetlen.github.io/llama-cpp-python/whl"}
      page: cu{cuda}/llama-cpp-python/
      cuda_tags: ["118", "121", "122", "123", "124", "125", "130", "132"]
  mamba-ssm:
    modules: [selective_scan_cuda]
    skips_download: MAMBA_FORCE_BUILD
    variables: {MAMBA_KEEP_CUDA_BUILD: "TRUE"}
    wheels:
      host: *github
      file: "state-spaces/mamba/releases/download/v{version}/\
        mamba_ssm-{version}+cu{cuda}torch{minor}cxx11abi{abi}-cp{python}-cp{python}-linux_x86_64.whl"
      cuda_tags: *cuda_tags
      releases: {"1.2.2": ">=1.12,<2.4", "2.2.2": ">=2.0,<2.5", "2.2.4": ">=2.1,<2.7",
        "2.2.5": ">=2.4,<2.8", "2.3.1": ">=2.6,<2.11"}
  mmcv:
    since: "2.0"
    note: Uninstall mmcv-lite first, and name a version that your code accepts, as in mmcv==2.1.0.
      For code that needs mmcv 1, uninstall mmcv and build mmcv-full.
    wheels:
      host: &openmmlab {title: OpenMMLab's index, variable: ENVKIT_OPENMMLAB_INDEX,
        address: "https://download.openmmlab.com/mmcv/dist"}
      page: cu{cuda}/torch{minor}.0/index.html
      cuda_tags: ["118", "121"]
      releases: {"2.0": ">=1.8,<2.5"}
  mmcv-full:
    variables: {MMCV_WITH_OPS: "1"}
    wheels:
      host: *openmmlab
      page: cu{cuda}/torch{minor}.0/index.html
      releases: {"1.0": ">=1.8,<1.14"}
  multiscaledeformableattention: {is_in_project: true}
  pyg-lib:
    repository: https://github.com/pyg-team/pyg-lib
    wheels:
      host: &pyg {title: PyG's index, variable: ENVKIT_PYG_INDEX, address: "https://data.pyg.org/whl"}
      page: torch-{minor}.0+cu{cuda}.html
      releases: {"0.1": ">=1.12,<2.14"}
  pytorch3d:
    repository: https://github.com/facebookresearch/pytorch3d
    since: "0.4"
    wheels:
      host: *meta
      page: pytorch3d/packaging/wheels/py{python}_cu{cuda}_pyt{digits}/download.html
      releases: {"0.6": ==1.11.*}
  simple-knn: {is_in_project: true}
  torch-cluster: &pyg_package
    wheels:
      host: *pyg
      page: torch-{minor}.0+cu{cuda}.html
      releases: {"0.1": ">=1.4,<2.9"}
  torch-scatter: *pyg_package
  torch-sparse: *pyg_package
  torch-spline-conv: *pyg_package
