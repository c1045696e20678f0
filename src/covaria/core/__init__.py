"""Arrays to moments, and the linear algebra that every method shares."""
