"""Reviving a project: its files are read, reviewed offline, and then solved as of their time."""
