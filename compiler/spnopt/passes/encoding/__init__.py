"""The last pass: a lowered program and the side constraints, as a CP-SAT or MIP model."""
