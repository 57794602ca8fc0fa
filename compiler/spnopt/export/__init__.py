"""Open CP-SAT and MathOpt models, embedding in a user's model, and LP and MPS files."""
