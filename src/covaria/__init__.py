"""Pattern recognition by covariance and eigenvectors."""
