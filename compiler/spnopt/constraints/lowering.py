"""Formulas to rows: directly where that is compact, and otherwise by reifying subformulas."""

from collections.abc import Sequence

from spnopt.constraints.bdd import to_prime_clauses
from spnopt.constraints.builder import ConstraintBuilder, normalise_row
from spnopt.constraints.formulas import Formula, Iff, Junction, Literal, Range, make_or, negate
from spnopt.constraints.linear import Helper


class Lowering:
    """The rows of each helper that it creates determine that helper's value."""

    def __init__(self, builder: ConstraintBuilder) -> None:
        self.builder = builder
        self.reified_ranges: dict[Range, Literal] = {}  # valid within one constraint

    def add_formula(self, formula: Formula, guards: Sequence[Literal] = ()) -> None:
        """Add rows that hold exactly when `formula` or one of the `guards` is true."""
        if isinstance(formula, bool):
            if not formula:
                self._add_clause(guards)
        elif isinstance(formula, Literal):
            self._add_clause([*guards, formula])
        elif isinstance(formula, Range):
            self._add_range(formula, guards)
        elif isinstance(formula, Iff):
            self._add_equivalence(formula, guards)
        elif formula.is_and:
            for operand in formula.operands:
                self.add_formula(operand, guards)
        else:
            self._add_disjunction(formula, guards)

    def reify(self, formula: Formula) -> Literal | bool:
        """Return a literal that is true exactly when `formula` is."""
        if isinstance(formula, bool | Literal):
            return formula
        if isinstance(formula, Iff):
            return self._define_helper(Iff(self.reify(formula.left), self.reify(formula.right)))
        if isinstance(formula, Junction):
            literals: list[Formula] = [self.reify(operand) for operand in formula.operands]
            return self._define_helper(Junction(formula.is_and, literals))
        terms, lower, upper = formula
        if lower is None:
            if formula not in self.reified_ranges:
                self.reified_ranges[formula] = self._define_helper(formula)
            return self.reified_ranges[formula]
        above = negate(self.reify(Range(terms, None, lower - 1)))
        if upper is None:
            return self.reify(above)
        return self.reify(Junction(True, [above, Range(terms, None, upper)]))

    def reify_ite(self, condition: Formula, low: Formula, high: Formula) -> Formula:
        """Return a literal for `high if condition else low`, given literals and constants."""
        if isinstance(condition, bool):
            return high if condition else low
        if isinstance(low, bool) and isinstance(high, bool):
            return high if low == high else condition if high else negate(condition)
        result = self._create_helper()
        implications = (result.negate(), low, high), (result, negate(low), negate(high))
        for guard, if_false, if_true in implications:
            self.add_formula(make_or(guard, condition, if_false))
            self.add_formula(make_or(guard, negate(condition), if_true))
            if not isinstance(if_false, bool) and not isinstance(if_true, bool):
                # Redundant, but it propagates while `condition` is unassigned.
                self.add_formula(make_or(guard, if_false, if_true))
        return result

    def _create_helper(self) -> Literal:
        return Literal(self.builder.add_helper(Helper(None, 0, 1)), 0b10, 2)

    def _define_helper(self, formula: Formula) -> Literal:
        literal = self._create_helper()
        self.add_formula(formula, [literal.negate()])
        self.add_formula(negate(formula), [literal])
        return literal

    def _add_clause(self, literals: Sequence[Literal]) -> None:
        clause, builder = make_or(*literals), self.builder
        if clause is not True:
            terms: dict[int, int] = {}
            merged = clause.operands if isinstance(clause, Junction) else [clause]
            constants = [builder.add_literal(terms, x, 1) for x in merged if isinstance(x, Literal)]
            builder.add_row(terms, 1 - sum(constants), None)

    def _add_range(self, row: Range, guards: Sequence[Literal]) -> None:
        if not guards:
            self.builder.add_row(dict(row.terms), row.lower, row.upper)
            return
        if row.upper is not None:
            self._add_big_m_row(dict(row.terms), row.upper, guards)
        if row.lower is not None:
            self._add_big_m_row({column: -a for column, a in row.terms}, -row.lower, guards)

    def _add_big_m_row(self, terms: dict[int, int], bound: int, guards: Sequence[Literal]) -> None:
        """Add `terms <= bound`, relaxed by each of the `guards` with the smallest valid big-M."""
        bounds = self.builder.bound_contributions(terms)
        max_violation = sum(maximum for _, maximum in bounds.values()) - bound
        relaxed = dict(terms)
        for guard in guards:
            big_m, column = max_violation, guard.first_column
            if column in bounds and (values := self.builder.list_contributions(terms, column)):
                big_m += max(a for k, a in enumerate(values) if guard.mask >> k & 1) - max(values)
            bound -= self.builder.add_literal(relaxed, guard, -max(big_m, 0))
        self.builder.add_row(*normalise_row(dict(relaxed), "<=", bound))

    def _add_disjunction(self, formula: Junction, guards: Sequence[Literal]) -> None:
        guards = [*guards, *[x for x in formula.operands if isinstance(x, Literal)]]
        rest = [x for x in formula.operands if not isinstance(x, Literal)]
        if len(rest) <= 1:
            self.add_formula(rest[0] if rest else False, guards)
        elif all(isinstance(x, Range) for x in rest) or not self._try_cnf(make_or(*rest), guards):
            self.add_formula(make_or(*map(self.reify, rest[:-1]), rest[-1]), guards)

    def _add_equivalence(self, formula: Iff, guards: Sequence[Literal]) -> None:
        left, right = formula.left, formula.right
        is_flat = isinstance(left, Literal | Range) and isinstance(right, Literal | Range)
        if not is_flat and self._try_cnf(formula, guards):
            return
        if isinstance(right, Literal):
            left, right = right, left
        left = self.reify(left)
        right = right if isinstance(right, Range) else self.reify(right)
        self.add_formula(make_or(negate(left), right), guards)
        self.add_formula(make_or(left, negate(right)), guards)

    def _try_cnf(self, formula: Formula, guards: Sequence[Literal]) -> bool:
        """Add nested logic as prime clauses over its atoms. Return False if it is too large."""
        clauses = to_prime_clauses(formula)
        for clause in clauses or ():
            self.add_formula(clause, guards)
        return clauses is not None
