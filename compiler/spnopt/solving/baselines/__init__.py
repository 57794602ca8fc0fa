"""Published methods for MAP in circuits, kept for comparison with the exact solvers."""
