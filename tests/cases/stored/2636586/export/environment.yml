# For linux-64. Create it with conda, mamba or micromamba:
#     conda env create -f environment.yml
# Recent conda replaces an existing environment named tf2.9-gpu without asking; -n picks another name.
# Keep the wheel beside this file, in a writable folder: it holds the hooks that find CUDA.
# With envkit, `envkit create -f FOLDER` also checks your GPU, and the hashes in the lock files.
name: tf2.9-gpu
channels:
  - conda-forge
dependencies:
  - _openmp_mutex=4.5=20_gnu
  - bzip2=1.0.8=hda65f42_10
  - ca-certificates=2026.10.18=hbd8a1cb_0
  - cudatoolkit=11.8.0=0 # this GPU needs it, and it has the library names of 11.2, which TensorFlow 2.9.3 loads
  - cudnn=8.9.7.29=0 # the newest for this toolkit and GPU; TensorFlow 2.9.3 accepts 8.1 or a later minor
  - libexpat=2.8.5=hd2095e1_0
  - libffi=3.7.0=h81df57d_1
  - libgcc=16.2.0=ha9f2e26_7
  - libgomp=16.2.0=he0feb66_7
  - liblzma=5.8.3=hb03c661_1
  - libnsl=2.0.1=hb9d3cd8_1
  - libuuid=2.42.4=hcfc3c73_0
  - libxcrypt=4.4.38=h280c20c_0
  - libzlib=1.3.2=h25fd6f3_3
  - openssl=3.6.5=h781a0a9_0
  - packaging=26.3=pyhc364b38_0
  - pip=26.2.1=pyh8b19718_0
  - python=3.10.22=h267e890_0_cpython # TensorFlow 2.9.3 has a wheel for it
  - setuptools=80.10.2=pyh332efcf_0 # its TensorBoard imports pkg_resources, which later setuptools lacks
  - wheel=0.48.0=pyhd8ed1ab_0
  - pip:
      - colours==2.0
      - numpy==1.26.4 # this release is compiled against numpy 1
      - nvidia-cuda-nvcc-cu11==11.8.89 # ptxas: XLA compiles with it and libdevice, and aborts without them
      - pandas==2.3.0
      - plots==2.0
      - protobuf==3.19.6 # protobuf 4 cannot load this release's generated code
      - tensorflow==2.9.3 # the CUDA libraries suit this release
      - tiny==1.0
      - ./conda_envkit_hooks-0.1.0+hbe02ef6f4a-py3-none-any.whl
