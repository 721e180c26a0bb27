"""Checking a finished environment by running things in it."""
