"""Preprocessing steps, which are applied to the rows before a method is fitted."""
