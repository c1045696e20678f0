"""Each class's count, mean and scatter: computing, merging and splitting them into folds."""
