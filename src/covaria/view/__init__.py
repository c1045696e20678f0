"""Results to terminal tables, plots and the report."""
