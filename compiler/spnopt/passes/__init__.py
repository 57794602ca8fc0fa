"""The compiler: diagrams, order, elimination and linearisation, with one output type per pass."""
