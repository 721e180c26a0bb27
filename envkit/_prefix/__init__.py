"""Environments on disk: finding, building, using and removing them."""
