"""The commands inside a project, which keep its files, its lock and its environment in step."""
