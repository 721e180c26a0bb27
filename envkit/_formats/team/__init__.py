"""The files that a team shares: the project file, edits to its lists, and `envkit.lock`."""
