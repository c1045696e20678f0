"""The scikit-learn estimators: thin wrappers of the methods in `models`."""
