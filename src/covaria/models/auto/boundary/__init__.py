"""Which class is nearest, and how sure that is: boundaries that held-out rows choose."""
