"""A primal heuristic: annealed belief propagation between the circuit and the rows."""
