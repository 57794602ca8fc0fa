"""Side constraints, from user input to the integer rows that solvers take.

1. `grammar` (text), `functions` (Python), `symbolic` (sympy) and `bdd` (dd) build `expressions`,
   which refer to variables by name. `rules` attaches their source locations.
2. `binding` resolves the names in a problem's `symbol_table`, and builds `formulas` over columns.
3. `lowering` adds their rows to a `builder`, which returns `linear.LinearConstraints`.
   `automata`, `carries` and `probability` lower automata, huge coefficients and probability limits.

`store` runs steps 2 and 3 for one problem. `sparse` is the row type that other packages share.
"""
