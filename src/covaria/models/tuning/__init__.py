"""Tuning on held-out rows: pooling, shrinkage, and the calibration of probabilities."""
