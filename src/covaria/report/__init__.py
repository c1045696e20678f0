"""Results to text, plots and the page."""
