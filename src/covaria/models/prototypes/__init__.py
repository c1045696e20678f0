"""Nearest prototypes."""
