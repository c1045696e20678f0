"""Rows with cells that were not measured: their conditional law, and its fit by EM."""
