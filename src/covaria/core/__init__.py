"""The numerics that every method shares: arrays, moments and linear algebra."""
