"""Inputs, labels and blocks of rows, on threads, devices and Dask."""
