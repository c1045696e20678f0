"""The scikit-learn face: thin estimators over the methods."""
