"""Column statistics, labels, and the choice of features."""
