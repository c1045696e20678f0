"""Present results as text, plots and an HTML page."""
