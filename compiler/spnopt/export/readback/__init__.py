"""Read a CP-SAT or MathOpt model, as its user left it, back into an `ExtendedTask`."""
