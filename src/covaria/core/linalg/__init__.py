"""Eigenvectors and triangular factors."""
