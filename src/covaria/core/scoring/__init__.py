"""The kernels that score rows."""
