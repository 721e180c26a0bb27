"""`install`, `uninstall`, `update` and `sync`: changing an environment that is in use."""
