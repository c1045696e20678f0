"""Files to batches of rows, and results and models to files."""
