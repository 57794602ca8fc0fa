"""Conflict-driven search, which learns nogoods from the rows and from the circuit's bound."""
