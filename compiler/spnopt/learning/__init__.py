"""Circuits learned from tables: LearnSPN, and Markov networks of bounded treewidth."""
