# Written by envkit: applies the sh hook beside this file to tcsh.
/bin/sh "$CONDA_PREFIX/etc/envkit/translate.sh" csh "$CONDA_PREFIX/etc/conda/@ACTION@.d/envkit.sh" @DEFAULTS@ | source /dev/stdin
