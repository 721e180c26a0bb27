"""Repairing until it runs: from a failure to a change of the spec, and then checking again."""
