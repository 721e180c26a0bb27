name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for the GPU environments
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - run: .ci/run

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: cmd
    env:
      TARGET: D:\envs (gpu)\my env
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install .
      - run: envkit create tf2.10-gpu -p "%TARGET%"
      - run: envkit doctor -p "%TARGET%"
      - run: envkit run -p "%TARGET%" -- python -c "import tensorflow"
      - name: The hooks under conda, in cmd
        run: |
          rmdir /s /q "%TARGET%\share\envkit"
          call "%CONDA%\condabin\conda.bat" activate "%TARGET%" || exit 1
          where ptxas || exit 1
          if not defined XLA_FLAGS exit 1
          call conda deactivate
          if defined XLA_FLAGS exit 1
      - name: The hooks under conda, in PowerShell
        shell: powershell
        run: |
          & "$env:CONDA\shell\condabin\conda-hook.ps1"
          conda activate $env:TARGET
          if ($env:XLA_FLAGS -notlike '*cuda_data_dir*') { exit 1 }
          conda deactivate
          if ($env:XLA_FLAGS) { exit 1 }
      - run: envkit export -p "%TARGET%" -o export
      - run: envkit remove -y -p "%TARGET%"
      - run: envkit create -f export -p "%TARGET%"
