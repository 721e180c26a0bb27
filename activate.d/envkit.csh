# Written by envkit: applies the sh hook beside this file to tcsh.
# A pipe into `source` would leave a job behind. The command is held in a variable so that the
# paths in it are expanded once, inside the backquotes, and never read as code.
set _envkit_command = '/bin/sh "$CONDA_PREFIX/etc/envkit/translate.sh" csh "$CONDA_PREFIX/etc/conda/@ACTION@.d/envkit.sh" @DEFAULTS@'
set _envkit_newline = '\
'
eval "`$_envkit_command`"
unset _envkit_command _envkit_newline
