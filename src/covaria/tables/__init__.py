"""Files to batches of rows, and result rows to files."""
