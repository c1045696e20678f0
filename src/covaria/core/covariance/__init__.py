"""Moments to distances: standardising, shrinkage, and the law of typicality."""
