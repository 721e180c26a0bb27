@rem Written by envkit: points the loader and XLA at this environment's CUDA files.
@rem It follows envkit.sh, which explains the method. Values are handled only by delayed expansion
@rem and FOR variables, where quotes, ampersands and parentheses are plain text.
@if not defined CONDA_PREFIX exit /b 0
@setlocal DisableDelayedExpansion
@set "action=@ACTION@"
@set "root=%CONDA_PREFIX%\share\envkit\cuda"
@if defined ENVKIT_DISABLE if not "%ENVKIT_DISABLE%"=="0" set "action=deactivate"
@if "%action%"=="activate" call :refresh_layout
@if not exist "%root%\bin" set "action=deactivate"

@setlocal EnableDelayedExpansion
@set "quoted='!root!'"
@if not "!root:'=!"=="!root!" set quoted="!root:\=\\!"

@set "list=;!PATH!;"
@for /f "delims=" %%E in (";!root!\bin;") do @set "list=!list:%%E=;!"
@set "list=!list:~1,-1!"
@if "!action!"=="activate" set "list=!root!\bin;!list!"

@rem A substitution cannot search for an equals sign, so cut at the path and trim the flag's name.
@set "flags= !XLA_FLAGS!"
@for /f "delims=" %%Q in ("!quoted!") do @set "marked=!flags:%%Q=|!"
@if "!marked!"=="!flags!" goto :flag_removed
@for /f "tokens=1* delims=|" %%A in ("!marked!") do @set "head=%%A" & set "tail=%%B"
@if "!head:~-25!"==" --xla_gpu_cuda_data_dir=" set "flags=!head:~0,-25!!tail!"
:flag_removed
@if defined flags set "flags=!flags:~1!"
@if not "!action!"=="activate" goto :export
@if not exist "!root!\nvvm\libdevice\libdevice.10.bc" goto :export
@set "first=!flags!-"
@set "first=!first: =!"
@if not "!first:~0,1!"=="-" goto :export
@if defined flags set "flags=!flags! "
@set "flags=!flags!--xla_gpu_cuda_data_dir=!quoted!"

:export
@for /f "delims=" %%P in ("PATH=!list!") do @for /f "delims=" %%F in ("XLA_FLAGS=!flags!") do @for %%A in (!action!) do @(
    endlocal
    endlocal
    set "%%P"
    set "%%F"
    for %%D in (@DEFAULTS@) do @for /f "tokens=1* delims==" %%M in ("%%~D") do @call :default %%A %%M "%%N"
)
@exit /b 0

:default
@rem ACTION NAME VALUE
@setlocal EnableDelayedExpansion
@set "ours="
@if "!_ENVKIT_%2!"=="!CONDA_PREFIX!" set "ours=mark"
@if defined ours if "!%2!"=="%~3" set "ours=value"
@endlocal & (if "%ours%"=="value" set "%2=") & (if not "%ours%"=="" set "_ENVKIT_%2=")
@if not "%1"=="activate" exit /b 0
@if defined %2 exit /b 0
@set "%2=%~3"
@set "_ENVKIT_%2=%CONDA_PREFIX%"
@exit /b 0

:refresh_layout
@rem cmd cannot order times, so compare with what they were at the last build.
@set "state="
@for %%F in ("%CONDA_PREFIX%\conda-meta\history") do @set "state=%%~zF %%~tF"
@for %%F in ("%CONDA_PREFIX%\Lib\site-packages") do @set "state=%state% %%~tF."
@set "built="
@if exist "%root%\stamp" if exist "%root%\bin" if exist "%root%\nvvm\libdevice" set /p built=<"%root%\stamp"
@if "%built%"=="%state%" exit /b 0
@set "python=%CONDA_PREFIX%\python.exe"
@if not exist "%python%" set "python=%CONDA_PREFIX%\Scripts\python.exe"
@"%python%" -I -S "%CONDA_PREFIX%\etc\envkit\layout.py" "%state%" 1>&2
@exit /b 0
