"""Each module has `execute(arguments)`, which returns the exit status."""
