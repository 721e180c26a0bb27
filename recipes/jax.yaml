# JAX's CUDA builds. docs/development/data.md describes the format: each row states only what
# changed since the row above it, and each further build what differs from its row.
#
# Sources. Versions and dates: the index. From 0.4.22 the rest is from the plugin wheel that the
# extra selects (0.4.37 and 0.5.2 use that of the release before). Pythons: its file names. CUDA and
# cuDNN: the build versions compiled into its _versions module. Architectures: its kernel headers.
# Libraries: the NVIDIA wheels that it requires. `wheels`: those of its requirements that the
# toolkit it was built against does not meet. Before 0.4.22: each release's setup.py for its jaxlib
# and builds, and the installation guide and build settings in jax-ml/jax for the rest.
framework: jax
title: JAX
recipe: jax
parts: [jaxlib, jax-cuda\d+-(plugin|pjrt)]
dependants: [flax, dm-haiku, optax, blackjax, chex, diffrax, distrax, equinox, jraph, numpyro, rlax]
training: [jax.grad, jax.value_and_grad, jax.vjp, jax.example_libraries.optimizers,
  jax.experimental.optimizers, optax, flax.training, flax.optim, flax.nnx.grad,
  flax.nnx.value_and_grad, equinox.filter_grad, equinox.filter_value_and_grad, numpyro.infer]
computing: [jax.numpy, jax.scipy, jax.lax, jax.nn, jax.random, jax.jit, jax.vmap, jax.pmap,
  jax.sharding, jax.device_put, jax.devices, flax, haiku, equinox, numpyro, blackjax, diffrax]
# TensorFlow 2.12, for one, depends on it.
incidental: true
xla: ">=0"
vendor:
  title: Google's page of JAX releases
  variable: ENVKIT_JAX_INDEX
  address: https://storage.googleapis.com/jax-releases/jax_cuda_releases.html
  packages: [jaxlib]

caps:
  - requirement: numpy<1.24
    releases: "<0.4"
    reason: this release predates the removals of numpy 1.24
  - requirement: numpy<2
    releases: ">=0.4,<0.4.26"
    reason: this release is compiled against numpy 1
  - requirement: scipy<1.13
    releases: "<0.4.25"
    reason: jax.scipy wraps scipy.linalg.tril, which SciPy 1.13 removed

releases:
  linux-64:
    - versions: {0.2.12: 2021-04-01}
      source: vendor
      dist: jax
      local: cuda111
      requires: ["jaxlib==0.1.64+{local}"]
      python: ["3.6", "3.7", "3.8", "3.9"]
      cuda: "11.1"
      cudnn: "8.0"
      libraries: &cuda11 [libcublas.so.11, libcublasLt.so.11, libcudart.so.11.0, libcudnn.so.8,
        libcufft.so.10, libcusolver.so.11, libcusparse.so.11]
      machine_code: ["3.5", "5.2", "6.0", "7.0"]
      ptx: ["7.0"]
      other_builds:
        - &cuda102 {local: cuda102, cuda: "10.2", cudnn: "7.6", libraries: [libcublas.so.10,
          libcudart.so.10.2, libcudnn.so.7, libcufft.so.10, libcusolver.so.10, libcusparse.so.10]}
        - &cuda101 {local: cuda101, cuda: "10.1", cudnn: "7.6", libraries: [libcublas.so.10,
          libcudart.so.10.1, libcudnn.so.7, libcufft.so.10, libcusolver.so.10, libcusparse.so.10]}
    - versions: {0.2.13: 2021-05-04}
      requires: ["jaxlib==0.1.65+{local}"]
      other_builds: [*cuda102, *cuda101]
    - versions: {0.2.14: 2021-06-10, 0.2.15: 2021-06-23}
      requires: ["jaxlib==0.1.67+{local}"]
      other_builds: [*cuda102, *cuda101]
    - versions: {0.2.16: 2021-06-23, 0.2.17: 2021-07-09}
      requires: ["jaxlib==0.1.68+{local}"]
      other_builds: [*cuda102, *cuda101]
    - versions: {0.2.18: 2021-07-21}
      requires: ["jaxlib==0.1.69+{local}"]
      python: ["3.7", "3.8", "3.9"]
      other_builds: [*cuda102, *cuda101]
    - versions: {0.2.19: 2021-08-13}
      requires: ["jaxlib==0.1.70+{local}"]
      other_builds: [*cuda102, *cuda101]
    - versions: {0.2.20: 2021-09-03, 0.2.21: 2021-09-23}
      requires: ["jaxlib==0.1.71+{local}"]
      other_builds: [*cuda102]
    - versions: {0.2.22: 2021-10-13}
      requires: ["jaxlib==0.1.72+{local}"]
    - versions: {0.2.24: 2021-10-19, 0.2.25: 2021-11-10}
      local: cuda11.cudnn82
      requires: ["jaxlib==0.1.73+{local}"]
      cuda: "11.4"
      cudnn: "8.2"
      other_builds: [&cudnn805 {local: cuda11.cudnn805, cuda: "11.1", cudnn: "8.0"}]
    - versions: {0.2.26: 2021-12-08, 0.2.27: 2022-01-18}
      requires: ["jaxlib==0.1.75+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.2.28: 2022-02-02}
      requires: ["jaxlib==0.1.76+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.0: 2022-02-10, 0.3.1: 2022-02-18}
      requires: ["jaxlib==0.3.0+{local}"]
      python: ["3.7", "3.8", "3.9", "3.10"]
      other_builds: [*cudnn805]
    - versions: {0.3.2: 2022-03-16, 0.3.3: 2022-03-17, 0.3.4: 2022-03-18}
      requires: ["jaxlib==0.3.2+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.5: 2022-04-07, 0.3.6: 2022-04-13}
      requires: ["jaxlib==0.3.5+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.7: 2022-04-16, 0.3.8: 2022-04-30, 0.3.9: 2022-05-03}
      requires: ["jaxlib==0.3.7+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.10: 2022-05-05, 0.3.11: 2022-05-15, 0.3.12: 2022-05-16, 0.3.13: 2022-05-16}
      requires: ["jaxlib==0.3.10+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.14: 2022-06-28}
      requires: ["jaxlib==0.3.14+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.15: 2022-07-22, 0.3.16: 2022-08-12, 0.3.17: 2022-08-31, 0.3.19: 2022-09-27}
      requires: ["jaxlib==0.3.15+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.20: 2022-09-28, 0.3.21: 2022-10-03}
      requires: ["jaxlib==0.3.20+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.22: 2022-10-11, 0.3.23: 2022-10-12}
      requires: ["jaxlib==0.3.22+{local}"]
      other_builds: [*cudnn805]
    - versions: {0.3.24: 2022-11-04, 0.3.25: 2022-11-15}
      requires: ["jaxlib=={version}+{local}"]
      machine_code: ["3.5", "5.2", "6.0", "7.0", "8.0"]
      ptx: ["8.0"]
      other_builds: [*cudnn805]
    - versions: {0.4.1: 2022-12-13, 0.4.2: 2023-01-25, 0.4.3: 2023-02-08}
      local: cuda11.cudnn86
      python: ["3.8", "3.9", "3.10", "3.11"]
      cuda: "11.8"
      cudnn: "8.6"
      machine_code: ["5.2", "6.0", "7.0", "8.0"]
      other_builds: [&cudnn82 {local: cuda11.cudnn82, cuda: "11.4", cudnn: "8.2"}]
    - versions: {0.4.4: 2023-02-16, 0.4.5: 2023-03-03}
      requires: ["jaxlib==0.4.4+{local}"]
      other_builds: [*cudnn82]
    - versions: {0.4.6: 2023-03-09}
      requires: ["jaxlib=={version}+{local}"]
      other_builds: [*cudnn82]
    - versions: {0.4.7: 2023-03-27, 0.4.8: 2023-03-29}
      local: cuda12.cudnn88
      requires: ["jaxlib==0.4.7+{local}"]
      cuda: "12.0"
      cudnn: "8.8"
      libraries: [libcublas.so.12, libcublasLt.so.12, libcudart.so.12, libcudnn.so.8,
        libcufft.so.11, libcusolver.so.11, libcusparse.so.12]
      # Under the simulated driver, 0.4.30 fails to compile for 10.0 and 12.0, and 0.4.35 succeeds.
      unsupported: &before_blackwell
        - capabilities: ["10.0", "12.1"]
          reason: its XLA is known to target Blackwell only from 0.4.35
      other_builds:
        - &cudnn86 {local: cuda11.cudnn86, cuda: "11.8", cudnn: "8.6", libraries: *cuda11}
    - versions: {0.4.9: 2023-05-10, 0.4.10: 2023-05-12, 0.4.11: 2023-06-01}
      requires: ["jaxlib=={version}+{local}"]
      other_builds: [*cudnn86]
    # Its setup.py still asks for cuda12.cudnn88, which was never published.
    - versions: {0.4.12: 2023-06-08}
      local: cuda12.cudnn89
      cudnn: "8.9"
      other_builds: [*cudnn86]
    - versions: {0.4.13: 2023-06-23}
      machine_code: ["5.2", "6.0", "7.0", "8.0", "9.0"]
      ptx: ["9.0"]
      other_builds: [*cudnn86]
    - versions: {0.4.14: 2023-07-27, 0.4.16: 2023-09-19, 0.4.17: 2023-10-04, 0.4.18: 2023-10-07,
        0.4.19: 2023-10-19, 0.4.20: 2023-11-02, 0.4.21: 2023-12-04}
      python: ["3.9", "3.10", "3.11"]
      cuda: "12.2"
      other_builds: [*cudnn86]
    - versions: {0.4.22: 2023-12-14}
      avoid: the index lacks the jax-cuda12-pjrt that it requires
      source: index
      local: null
      extra: cuda12
      requires: []
      python: ["3.9", "3.10", "3.11", "3.12"]
      machine_code: ["5.0", "6.0", "7.0", "8.0", "9.0"]
      ptx_version: "8.2"
      other_builds:
        - &cuda11_plugin {extra: null, requires: ["jaxlib=={version}", "jax-cuda11-plugin=={version}"],
          cuda: "11.8", cudnn: "8.6", libraries: *cuda11, ptx_version: "7.8"}
    - versions: {0.4.23: 2023-12-14}
      other_builds: [*cuda11_plugin]
    - versions: {0.4.24: 2024-02-06, 0.4.25: 2024-02-26}
      cuda: "12.3"
      ptx_version: "8.3"
      other_builds: [*cuda11_plugin]
    - versions: {0.4.26: 2024-04-03, 0.4.27: 2024-05-07, 0.4.28: 2024-05-09}
    - versions: {0.4.29: 2024-06-10, 0.4.30: 2024-06-18}
      cudnn: "9.1"
      libraries: &cuda12 [libcublas.so.12, libcublasLt.so.12, libcudart.so.12, libcudnn.so.9,
        libcufft.so.11, libcusolver.so.11, libcusparse.so.12]
    - versions: {0.4.31: 2024-07-30, 0.4.33: 2024-09-16}
      python: ["3.10", "3.11", "3.12"]
    - versions: {0.4.34: 2024-10-04}
      python: ["3.10", "3.11", "3.12", "3.13"]
    - versions: {0.4.35: 2024-10-22}
      unsupported: []
      # Its extra pins jaxlib 0.4.34, but would take the plugin of 0.4.35.
      requires: [jax-cuda12-plugin==0.4.34]
    - versions: {0.4.36: 2024-12-05, 0.4.37: 2024-12-10, 0.4.38: 2024-12-17}
      requires: []
      wheels: ["nvidia-cuda-nvcc-cu12>=12.6.85"]
    - versions: {0.5.0: 2025-01-17, 0.5.1: 2025-02-24, 0.5.2: 2025-03-05, 0.5.3: 2025-03-19}
    - versions: {0.6.0: 2025-04-17, 0.6.1: 2025-05-21, 0.6.2: 2025-06-17}
      cuda: "12.8"
      cudnn: "9.8"
      machine_code: ["5.0", "6.0", "7.0", "8.0", "9.0", "10.0", "12.0"]
      ptx: ["12.0"]
      wheels: []
      ptx_version: "8.7"
    - versions: {0.7.0: 2025-07-22}
      python: ["3.11", "3.12", "3.13"]
    - versions: {0.7.1: 2025-08-20}
      python: ["3.11", "3.12", "3.13", "3.14"]
      cuda: "12.9"
      ptx_version: "8.8"
    - versions: {0.7.2: 2025-09-16}
      other_builds:
        - &cuda13 {extra: cuda13, cuda: "13.0", cudnn: "9.12", ptx_version: "9.0",
          machine_code: ["7.5", "8.0", "9.0", "10.0", "12.0"],
          libraries: [libcublas.so.13, libcublasLt.so.13, libcudart.so.13, libcudnn.so.9,
            libcufft.so.12, libcusolver.so.12, libcusparse.so.12]}
    - versions: {0.8.0: 2025-10-15, 0.8.1: 2025-11-18, 0.8.2: 2025-12-18, 0.8.3: 2026-01-29}
      other_builds: [*cuda13]
    - versions: {0.9.0: 2026-01-20, 0.9.0.1: 2026-02-05, 0.9.1: 2026-03-02, 0.9.2: 2026-03-18}
      other_builds: [*cuda13]
    - versions: {0.10.0: 2026-04-16, 0.10.1: 2026-05-20}
      other_builds: [*cuda13]
    - versions: {0.10.2: 2026-06-17}
      machine_code: ["5.0", "6.0", "7.0", "8.0", "9.0", "10.0", "10.1", "12.0"]
      other_builds:
        - &cuda13_with_thor {<<: *cuda13, machine_code: ["7.5", "8.0", "9.0", "10.0", "11.0", "12.0"]}
    - versions: {0.11.0: 2026-07-16}
      python: ["3.12", "3.13", "3.14"]
      other_builds: [*cuda13_with_thor]
    - versions: {0.11.1: 2026-08-17}
      python: ["3.12", "3.13", "3.14", "3.15"]
      other_builds: [*cuda13_with_thor]
    - versions: {0.11.2: 2026-09-17}
      cudnn: "9.10"
      other_builds: [*cuda13_with_thor]
    - versions: {0.12.0: 2026-10-19, 0.12.0.1: 2026-10-21, 0.12.1: 2026-11-18}
  # Earlier plugins need cuDNN 8, of which NVIDIA published no wheel for Arm.
  linux-aarch64:
    - versions: {0.4.29: 2024-06-10, 0.4.30: 2024-06-18}
      dist: jax
      extra: cuda12
      python: ["3.9", "3.10", "3.11", "3.12"]
      cuda: "12.3"
      cudnn: "9.1"
      libraries: *cuda12
      machine_code: ["5.0", "6.0", "7.0", "8.0", "9.0"]
      ptx: ["9.0"]
      ptx_version: "8.1"
      unsupported: *before_blackwell
    - versions: {0.4.31: 2024-07-30, 0.4.33: 2024-09-16}
      python: ["3.10", "3.11", "3.12"]
      ptx_version: "8.3"
    - versions: {0.4.34: 2024-10-04}
      python: ["3.10", "3.11", "3.12", "3.13"]
    - versions: {0.4.35: 2024-10-22}
      unsupported: []
      requires: [jax-cuda12-plugin==0.4.34]
    - versions: {0.4.36: 2024-12-05, 0.4.37: 2024-12-10}
      requires: []
      wheels: ["nvidia-cuda-nvcc-cu12>=12.6.85"]
    - versions: {0.5.0: 2025-01-17, 0.5.1: 2025-02-24, 0.5.2: 2025-03-05, 0.5.3: 2025-03-19}
    - versions: {0.6.0: 2025-04-17, 0.6.1: 2025-05-21, 0.6.2: 2025-06-17}
      cuda: "12.8"
      cudnn: "9.8"
      machine_code: ["5.0", "6.0", "7.0", "8.0", "9.0", "10.0", "12.0"]
      ptx: ["12.0"]
      wheels: []
      ptx_version: "8.7"
    - versions: {0.7.0: 2025-07-22}
      python: ["3.11", "3.12", "3.13"]
    - versions: {0.7.1: 2025-08-20}
      python: ["3.11", "3.12", "3.13", "3.14"]
      cuda: "12.9"
      ptx_version: "8.8"
    - versions: {0.7.2: 2025-09-16, 0.8.0: 2025-10-15, 0.8.1: 2025-11-18, 0.8.2: 2025-12-18,
        0.8.3: 2026-01-29, 0.9.0: 2026-01-20, 0.9.0.1: 2026-02-05, 0.9.1: 2026-03-02,
        0.9.2: 2026-03-18, 0.10.0: 2026-04-16, 0.10.1: 2026-05-20}
      other_builds: [*cuda13]
    - versions: {0.10.2: 2026-06-17}
      machine_code: ["5.0", "6.0", "7.0", "8.0", "9.0", "10.0", "10.1", "12.0"]
      other_builds: [*cuda13_with_thor]
    - versions: {0.11.0: 2026-07-16}
      python: ["3.12", "3.13", "3.14"]
      other_builds: [*cuda13_with_thor]
    - versions: {0.11.1: 2026-08-17}
      python: ["3.12", "3.13", "3.14", "3.15"]
      other_builds: [*cuda13_with_thor]
    - versions: {0.11.2: 2026-09-17}
      cudnn: "9.10"
      other_builds: [*cuda13_with_thor]
    - versions: {0.12.0: 2026-10-19, 0.12.0.1: 2026-10-21, 0.12.1: 2026-11-18}
