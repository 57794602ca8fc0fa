"""Circuits as dense layers: vectors of units with one scope, and matrices between them."""
