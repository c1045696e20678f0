"""Moments to fitted models, one file or folder a method."""
