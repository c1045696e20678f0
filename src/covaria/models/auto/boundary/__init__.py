"""Decision boundaries, chosen on held-out rows. They give each class's probability."""
