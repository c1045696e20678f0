"""Moments to fitted models, one file a method."""
