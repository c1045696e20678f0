"""Robust estimates of location and covariance, and the detection of missing-value codes."""
