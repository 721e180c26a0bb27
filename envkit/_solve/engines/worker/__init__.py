"""py-rattler in a process of its own, which the embedded engine starts."""

# A line on its stderr that begins with one of these is an event, and any other is an error.
ARRIVED = "@arrived "
FIRST_LINKED = "@first-linked"
FELL_BACK = "@fell-back "
