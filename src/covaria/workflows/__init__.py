"""Whole jobs, from a table and settings to a `Result`. They never print."""
