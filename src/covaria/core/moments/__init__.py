"""Rows to each class's count, mean and scatter: the scan, the merge, and folds."""
