"""Compare solvers on the same cases, as Table 1 of the paper does."""
