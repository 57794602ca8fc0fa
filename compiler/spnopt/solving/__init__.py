"""Solvers, and the task and state that they share."""
