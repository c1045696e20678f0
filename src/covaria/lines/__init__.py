"""Lines through points: tracks, strays, bright spots and the globe."""
