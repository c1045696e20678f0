"""Each kind of file, opened as chunks of rows."""
