"""A circuit as a Bayesian network of binary nodes, and the methods that work on that network."""
