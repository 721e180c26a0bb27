"""py-rattler in a process of its own, which the embedded engine starts."""

UNSOLVABLE = 3  # its exit status
