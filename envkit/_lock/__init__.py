"""From a plan to exact packages, and the files that record them."""
