# What the cases find beside the miniature mirrors of tests/support. Add rows, and change none.
# A row has a package's name, its version, the day of its upload, and then its requirements.
wheels:
- [core, "1", 2020-01-01]
- [core, "2", 2021-01-01]
- [reader, "1", 2020-01-01, core]
- [reader, "2", 2021-01-01, core>=2]
- [viewer, "1", 2020-01-01, core]
- [viewer, "2", 2021-01-01, core>=2]
- [writer, "1", 2020-01-01, core]
- [writer, "2", 2021-01-01, core>=2]
- [fonts, "1", 2020-03-01]
- [fonts, "2", 2022-06-01]
- [fonts, "3", 2025-06-01]
- [charts, "1", 2020-03-01, fonts]
- [charts, "2", 2022-06-01, fonts]
- [charts, "3", 2025-06-01, fonts]
- [recent, "1", 2025-06-01, fonts]
- [shapes, "2", 2020-01-01]
- [window, "1", 2020-01-01, 'shapes<2; sys_platform == "win32"']

conda:
  linux-64:
  # These four are only on conda-forge, so that PyPI offers no way around their conflict.
  - [hub, "1", 2020-01-01]
  - [hub, "2", 2021-01-01]
  - [east, "1", 2020-01-01, hub]
  - [east, "2", 2021-01-01, hub >=2]
  - [north, "1", 2020-01-01, hub]
  - [north, "2", 2021-01-01, hub >=2]
  - [west, "1", 2020-01-01, hub]
  - [west, "2", 2021-01-01, hub >=2]
  # These four are on PyPI too.
  - [core, "1", 2020-01-01, python]
  - [core, "2", 2021-01-01, python]
  - [reader, "1", 2020-01-01, python, core]
  - [reader, "2", 2021-01-01, python, core >=2]
  - [viewer, "1", 2020-01-01, python, core]
  - [viewer, "2", 2021-01-01, python, core >=2]
  - [writer, "1", 2020-01-01, python, core]
  - [writer, "2", 2021-01-01, python, core >=2]
  - [ffmpeg, "7", 2024-06-01]
  win-64:
  - [python, "3.10.9", 2023-01-01]
  - [cudatoolkit, "11.2.2", 2021-06-01]
  - [cudnn, "8.9.7.1", 2024-01-01, cudatoolkit 11.*]
