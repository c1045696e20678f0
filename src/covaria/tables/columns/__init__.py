"""What each cell says, and what each column is."""
