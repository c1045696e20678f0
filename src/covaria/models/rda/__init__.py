"""The regularised discriminant, and its tuning."""
