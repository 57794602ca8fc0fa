"""Logic through `dd`: nested formulas to prime clauses, and user-supplied BDDs to constraints."""

from functools import lru_cache, partial, reduce
from typing import Any

from spnopt.constraints.expressions import BddConstraint, Constraint, Proposition, apply_connective
from spnopt.constraints.formulas import Formula, Iff, Junction, Literal, make_or, negate
from spnopt.errors import BudgetError, ConstraintError

# Above any of these limits, subformulas get helpers, which keeps the row count linear in the size.
_MAX_ATOMS = 16
_MAX_FORMULA_SIZE = 128  # operators and occurrences of atoms
_MAX_CLAUSES = 32

MAX_NODES = 100_000  # in a user-supplied BDD

_Clauses = list[dict[str, bool]]  # each clause maps its variables to their polarities


def to_prime_clauses(formula: Formula) -> list[Formula] | None:
    """Return the formula as prime clauses over its atoms, or None if it exceeds a limit."""
    atom_indices: dict[Formula, int] = {}
    prefix_code = []  # (operator, arity), or (polarity, atom index)
    stack = [formula]
    while stack:
        node = stack.pop()
        if isinstance(node, Iff):
            prefix_code.append(("<->", 2))
            stack += [node.right, node.left]
        elif isinstance(node, Junction):
            prefix_code.append(("and" if node.is_and else "or", len(node.operands)))
            stack += node.operands[::-1]
        else:
            assert not isinstance(node, bool)
            is_negated = node.mask & 1 if isinstance(node, Literal) else node.upper is None
            index = atom_indices.setdefault(negate(node) if is_negated else node, len(atom_indices))
            prefix_code.append(("-" if is_negated else "+", index))
        if len(atom_indices) > _MAX_ATOMS or len(prefix_code) > _MAX_FORMULA_SIZE:
            return None
    clauses, atoms = _compile_clauses(tuple(prefix_code), len(atom_indices)), list(atom_indices)
    if clauses is None:
        return None
    literals = ((atoms[int(k)] if c[k] else negate(atoms[int(k)]) for k in c) for c in clauses)
    return [make_or(*clause) for clause in literals]


@lru_cache(maxsize=4096)  # constraints of the same structure share one result
def _compile_clauses(prefix_code: tuple[tuple[str, int], ...], atom_count: int) -> _Clauses | None:
    from dd.autoref import BDD

    bdd: Any = BDD()
    bdd.declare(*map(str, range(atom_count)))
    stack: list[Any] = []
    for operation, k in reversed(prefix_code):
        if operation in ("+", "-"):
            stack.append(bdd.var(str(k)) if operation == "+" else ~bdd.var(str(k)))
        else:
            stack[-k:] = [reduce(partial(bdd.apply, operation), stack[-k:])]
    return _find_prime_clauses(stack.pop(), [str(k) for k in range(atom_count)])


def _find_prime_clauses(function: Any, names: list[str]) -> _Clauses | None:
    """Cover the off-set of `function` with prime cubes, and return their negations."""
    bdd, uncovered = function.bdd, ~function
    clauses: _Clauses = []
    while uncovered != bdd.false:
        if len(clauses) == _MAX_CLAUSES:
            return None
        cube, node = {}, uncovered
        while node != bdd.true:
            low, high = _get_cofactors(node)
            cube[node.var] = low == bdd.false
            node = high if cube[node.var] else low
        for name in [name for name in names if name in cube]:
            expanded = {other: value for other, value in cube.items() if other != name}
            if bdd.cube(expanded) & function == bdd.false:
                cube = expanded
        uncovered &= ~bdd.cube(cube)
        clauses.append({name: not value for name, value in cube.items()})
    return clauses


def _get_cofactors(node: Any) -> tuple[Any, Any]:
    """Account for a complemented edge into `node`, which its `low` and `high` ignore."""
    return (~node.low, ~node.high) if node.negated else (node.low, node.high)


def from_bdd(function: Any) -> Constraint:
    """Return a `dd` function as a constraint. Its variables are 0/1 variables, or `name=label`."""
    if not hasattr(function, "bdd"):
        raise ConstraintError("expected a function of dd.autoref or dd.cudd, as add_expr returns")
    names: dict[str, int] = {}
    nodes: list[tuple[int, int, int]] = []
    index = {int(function.bdd.false): 0, int(function.bdd.true): 1}
    stack = [function]
    while stack:
        node = stack.pop()
        if int(node) in index:
            continue
        low, high = _get_cofactors(node)
        if unvisited := [child for child in (low, high) if int(child) not in index]:
            stack += [node, *unvisited]
            continue
        index[int(node)] = len(index)
        nodes.append((names.setdefault(node.var, len(names)), index[int(low)], index[int(high)]))
        if len(nodes) > MAX_NODES:
            raise BudgetError(f"the BDD has more than {MAX_NODES:,} nodes")
    atoms = {name: _parse_atom(name) for name in names}
    clauses = _find_prime_clauses(function, list(names)) if len(names) <= _MAX_ATOMS else None
    if clauses is None:
        return BddConstraint(list(atoms.values()), nodes)
    literals = ([atoms[x] if clause[x] else ~atoms[x] for x in clause] for clause in clauses)
    return apply_connective("and", (apply_connective("or", clause) for clause in literals))


def _parse_atom(variable: str) -> Constraint:
    name, separator, label = variable.partition("=")
    return Proposition((name.strip(), label.strip()) if separator else variable)
