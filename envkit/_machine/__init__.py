"""The machine that a stack must run on: this one, or one described by flags."""
