pip pins give way to the framework:
  files:
    requirements.txt: |
      tensorflow==2.9.3
      protobuf==5.29.0
      numpy==2.2.0
      pandas==1.5.2
      nowhere==1
  command: create -f . --python 3.10
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29]
    pip: [numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, pandas 1.5.2, protobuf 3.19.6,
      tensorflow 2.9.3]
    lost_pins: [nowhere==1 -> None, numpy==2.2.0 -> 1.23.5, protobuf==5.29.0 -> 3.19.6]
    findings: [numpy-too-new, package-unavailable, project-changed, protobuf-too-new]

one pip pin gives way to three:
  files:
    requirements.txt: |
      tensorflow==2.9.3
      core==1
      reader==2
      viewer==2
      writer==2
  command: create -f . --python 3.10
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29]
    pip: [core 2, numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6, reader 2,
      tensorflow 2.9.3, viewer 2, writer 2]
    lost_pins: [core==1 -> 2]
    findings: [pin-conflict, project-changed]

a pin on the command line outranks three in the file:
  files:
    requirements.txt: |
      tensorflow==2.9.3
      reader==2
      viewer==2
      writer==2
  command: create -f . core==1 --python 3.10
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29]
    pip: [core 1, numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6, reader 1,
      tensorflow 2.9.3, viewer 1, writer 1]
    lost_pins: [reader==2 -> 1, viewer==2 -> 1, writer==2 -> 1]
    findings: [pin-conflict, project-changed]

one conda pin comes before three that it conflicts with:
  files:
    environment.yml: |
      dependencies: [python=3.10, tensorflow=2.9.3, hub=1, east=2, north=2, west=2]
  command: create -f .
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29, east 2, hub 2, north 2, west 2]
    pip: [numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6, tensorflow 2.9.3]
    lost_pins: [hub=1 -> 2]
    findings: [pin-conflict, project-changed]

one conda pin comes after three that it conflicts with:
  files:
    environment.yml: |
      dependencies: [python=3.10, tensorflow=2.9.3, west=2, north=2, east=2, hub=1]
  command: create -f .
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29, east 2, hub 2, north 2, west 2]
    pip: [numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6, tensorflow 2.9.3]
    lost_pins: [hub=1 -> 2]
    findings: [pin-conflict, project-changed]

# conda can give writer 2 beside core 2, so a better search would not take it from PyPI.
conda pins conflict among packages that PyPI has too:
  files:
    environment.yml: |
      dependencies: [python=3.10, tensorflow=2.9.3, core=1, reader=2, viewer=2, writer=2]
  command: create -f .
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [core 2, cudatoolkit 11.2.2, cudnn 8.9.7.29, reader 2, viewer 2]
    pip: [numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6, tensorflow 2.9.3, writer 2]
    lost_pins: [core=1 -> 2]
    findings: [pin-conflict, project-changed]

conda pins that the channel lacks give way:
  files:
    environment.yml: |
      dependencies:
      - python=3.10
      - cudatoolkit=11.2
      - ffmpeg=4
      - fonts=1=py_0
      - pip: [tensorflow==2.9.3]
  command: create -f .
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29, ffmpeg 7]
    pip: [fonts 1, numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6, tensorflow 2.9.3]
    lost_pins: [ffmpeg=4 -> 7]
    findings: [package-unavailable, project-changed]

the framework is only a dependency:
  files:
    requirements.txt: |
      old-lightning==1.0
      torchvision==0.20.1
  command: create -f . --python 3.10
  expected:
    frameworks: [torch 2.5.1]
    stack: [python 3.10, cuda 12.4, cudnn 9.1, source index]
    pip: [numpy 2.2.0, nvidia-cublas-cu12 12.4, nvidia-cuda-runtime-cu12 12.4,
      nvidia-cudnn-cu12 9.1, nvidia-cufft-cu12 12.4, nvidia-curand-cu12 12.4,
      nvidia-cusolver-cu12 12.4, nvidia-cusparse-cu12 12.4, old-lightning 1.0, torch 2.5.1,
      torchvision 0.20.1]
    findings: [project-changed, version-ambiguous]

the release dates what is not pinned:
  files:
    requirements.txt: |
      tensorflow==2.9.3
      charts
  command: create -f . --python 3.10
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29]
    pip: [charts 2, fonts 2, numpy 1.23.5, nvidia-cuda-nvcc-cu11 11.8.89, protobuf 3.19.6,
      tensorflow 2.9.3]
    findings: [project-changed]

a given date outranks the release:
  files:
    requirements.txt: |
      tensorflow==2.9.3
      charts
      pandas
  command: create -f . --python 3.10 --as-of 2025-07-01
  expected:
    frameworks: [tensorflow 2.9.3]
    stack: [python 3.10, cuda 11.2, cudnn 8.9, source index]
    conda: [cudatoolkit 11.2.2, cudnn 8.9.7.29]
    pip: [charts 3, fonts 3, numpy 1.26.4, nvidia-cuda-nvcc-cu11 11.8.89, pandas 2.3.0,
      protobuf 3.19.6, tensorflow 2.9.3]
    findings: [project-changed]
