install adds a package and keeps the others:
  environment: &recipe
  - create tf2.9-gpu plots tiny==1.0
  - run -- pip install charts==1 fonts==1
  command: install tensorflow-probability recent conda-forge::ffmpeg
  expected:
    conda: [ffmpeg None -> 7]
    pip: [recent None -> 1, tensorflow-probability None -> 0.17.0]

install moves what is in the way of a limit:
  environment: *recipe
  command: install pandas<2
  expected:
    pip: [pandas 2.3.0 -> 1.5.2, plots 2.0 -> 1.0]

install keeps to the date of a project:
  files:
    requirements.txt: |
      tensorflow==2.9.3
  environment:
  - create -f . --python 3.10 --as-of 2023-01-10
  command: install charts
  expected:
    pip: [charts None -> 2, fonts None -> 2]
    findings: [project-changed]

uninstall takes the dependencies too:
  environment: *recipe
  command: uninstall plots
  expected:
    pip: [colours 2.0 -> None, pandas 2.3.0 -> None, plots 2.0 -> None]

update keeps to limits and passes over plain pip:
  environment:
  - create tf2.9-gpu plots<2 colours==1.0 charts==1 fonts==1 pandas
  - install -y charts fonts
  - run -- pip install tiny==1.0
  command: update
  expected:
    pip: [charts 1 -> 3, fonts 1 -> 3]
    kept: [tiny]

update moves the stack to another release:
  environment: *recipe
  command: update tf2.10-gpu
  expected:
    pip: [keras None -> 2.10.0, tensorflow 2.9.3 -> 2.10.1]

sync matches the files and passes over plain pip:
  files:
    requirements.txt: |
      tensorflow==2.9.3
      tiny==2.0
      reader
  environment: *recipe
  command: sync -f .
  expected:
    pip: [colours 2.0 -> None, core None -> 2, numpy 1.26.4 -> 1.23.5, pandas 2.3.0 -> None,
      plots 2.0 -> None, reader None -> 2, tiny 1.0 -> 2.0]
    kept: [charts, fonts]
    findings: [project-changed]

fix brings back what was moved past the caps:
  environment:
  - create tf2.9-gpu
  - run -- env PIP_CONSTRAINT=/dev/null pip install numpy==2.2.0 pandas==3.0.0
  command: fix
  expected:
    pip: [numpy 2.2.0 -> 1.26.4, pandas 3.0.0 -> 2.3.0]
    findings: [numpy-too-new, pins-outdated]
