"""Bayesian and Markov networks as circuits."""
