"""From a recipe and a machine to the packages to ask for. Pure functions of plain values."""
