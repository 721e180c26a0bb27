# The platforms, under conda's names. docs/development/data.md describes the format.
linux-64:
  title: Linux
  markers: {os_name: posix, sys_platform: linux, platform_system: Linux, platform_machine: x86_64}
  library_file: lib{name}.so.{version}
  wheel_tags: (many)?linux\w*_x86_64
  # For a machine that is not this one, 2.28 is the oldest glibc that current wheels support.
  uv_target: x86_64-manylinux_2_28
  virtual_packages: {__unix: "0", __linux: "4.18", __glibc: "2.28"}
  own_packages: [.*-linux-64, 'libgcc(-ng)?', 'libstdcxx(-ng)?', libgomp, libgfortran-ng, libnsl,
    libuuid, libxcrypt, ncurses, readline, triton]
  image_platform: linux/amd64
  micromamba: micromamba-2.9.0-0.tar.bz2#8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd

win-64:
  title: Windows
  markers: {os_name: nt, sys_platform: win32, platform_system: Windows, platform_machine: AMD64}
  library_file: "{name}64_{digits}.dll"
  wheel_tags: win_amd64
  uv_target: x86_64-pc-windows-msvc
  virtual_packages: {__win: "10"}
  own_packages: [vc, vc\d+-runtime, vcomp\d+, vs\d+-(runtime|win-64), ucrt, icc-rt, 'm2w?(64)?-.*',
    msys2-.*, 'pywin32(-ctypes)?', pypiwin32, '(py)?winpty', wincertstore, win-inet-pton,
    win-unicode-console, 'pyreadline3?', comtypes, (console|powershell)-shortcut, windows-curses,
    libwinpthread, tensorflow-directml-plugin]

osx-64:
  title: macOS
  markers: {os_name: posix, sys_platform: darwin, platform_system: Darwin, platform_machine: x86_64}
  library_file: lib{name}.{version}.dylib
  wheel_tags: macosx_\w+_(x86_64|intel|universal2)
  uv_target: x86_64-apple-darwin
  virtual_packages: {__unix: "0", __osx: "10.13"}
  own_packages: &macos [appnope, appscript, pyobjc.*, 'libcxx(abi)?', python-app, cctools.*, ld64.*, tapi,
    '.*-osx-(arm)?64', tensorflow-(metal|deps), jax-metal]

osx-arm64:
  title: macOS on Apple silicon
  markers: {os_name: posix, sys_platform: darwin, platform_system: Darwin, platform_machine: arm64}
  library_file: lib{name}.{version}.dylib
  wheel_tags: macosx_\w+_(arm64|universal2)
  uv_target: aarch64-apple-darwin
  # Recent wheels of PyTorch and ONNX Runtime need macOS 14.
  virtual_packages: {__unix: "0", __osx: "14.0"}
  own_packages: *macos
  has_cuda: false

linux-aarch64:
  title: Linux on Arm
  markers: {os_name: posix, sys_platform: linux, platform_system: Linux, platform_machine: aarch64}
  library_file: lib{name}.so.{version}
  wheel_tags: (many)?linux\w*_aarch64
  # ONNX Runtime's wheels need glibc 2.34, which every system with a driver for these GPUs has.
  uv_target: aarch64-manylinux_2_34
  virtual_packages: {__unix: "0", __linux: "4.18", __glibc: "2.34"}
  own_packages: [.*-linux-aarch64, 'libgcc(-ng)?', 'libstdcxx(-ng)?', libgomp, libgfortran-ng, libnsl,
    libuuid, libxcrypt, ncurses, readline, triton]
  drivers: linux-64
  image_platform: linux/arm64
  micromamba: micromamba-2.9.0-0.tar.bz2#e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f
