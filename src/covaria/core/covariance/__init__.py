"""From moments to distances: standardising, shrinkage, and the distribution of distances."""
