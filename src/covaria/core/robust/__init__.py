"""Estimates that a few wrong cells or rows do not move, and the search for those cells."""
