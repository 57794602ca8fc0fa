"""CP-SAT, SCIP and HiGHS as exact solvers: presolve, solve, re-evaluate and refine."""
