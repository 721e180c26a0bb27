"""From the scattered files of a CUDA toolkit to one root of links."""
