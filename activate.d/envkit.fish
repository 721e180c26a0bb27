# Written by envkit: applies the sh hook beside this file to fish.
/bin/sh "$CONDA_PREFIX/etc/envkit/translate.sh" fish "$CONDA_PREFIX/etc/conda/@ACTION@.d/envkit.sh" @DEFAULTS@ | source
true
