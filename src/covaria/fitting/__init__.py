"""One fit, one validation and one verdict, for any source of rows."""
