"""Dynamic programming on hidden Markov chains, with automata and rows in its state."""
