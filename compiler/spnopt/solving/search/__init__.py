"""Bounds, heuristics, presolve, and branch and bound."""
