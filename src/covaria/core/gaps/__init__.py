"""Missing values ("gaps"): their conditional Gaussian distribution, and its fit by EM."""
