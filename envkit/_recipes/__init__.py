"""The compatibility data in `recipes/`, as frozen values."""
