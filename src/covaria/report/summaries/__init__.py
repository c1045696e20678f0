"""What each job says, in sentences, tables and JSON."""
