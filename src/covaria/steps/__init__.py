"""What is done to the rows before a method sees them, one file a step."""
