"""The files that make an environment repair itself on activation."""
