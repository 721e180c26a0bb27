"""Environments for building TensorFlow from source, and the diagnosis of any such setup."""
