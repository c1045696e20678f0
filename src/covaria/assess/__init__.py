"""How good a model is: cross-validation, tuning and test statistics."""
