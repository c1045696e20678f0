"""Matplotlib functions that take and return an axes. `covaria.plot` is their public name."""
