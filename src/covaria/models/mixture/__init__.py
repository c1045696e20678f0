"""Groups without labels: the search for them, and the mixture that is fitted to them."""
