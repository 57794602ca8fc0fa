"""Name resolution: syntax trees over names become formulas over one problem's columns."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from spnopt.constraints import automata, formulas, probability, relations
from spnopt.constraints import expressions as syntax
from spnopt.constraints.builder import ConstraintBuilder, Terms, normalise_row
from spnopt.constraints.expressions import Key, Number
from spnopt.constraints.formulas import Formula, Literal, make_literal, negate
from spnopt.constraints.labels import make_label_keys, parse_numeric_domain, parse_numeric_label
from spnopt.constraints.lowering import Lowering
from spnopt.constraints.objective import Objective
from spnopt.constraints.symbol_table import DiscreteSymbol, HelperSymbol, QuerySymbol, SymbolTable
from spnopt.errors import ConstraintError, QueryError


def _has_probability(node: syntax.Constraint) -> bool:
    return isinstance(node, syntax.Comparison) and bool(node.terms.get(syntax.LOG_PROBABILITY))


class Binder:
    """Each `_bind_*` method resolves one kind of node, and may add the rows of helpers."""

    def __init__(self, symbols: SymbolTable, builder: ConstraintBuilder) -> None:
        self.symbols = symbols
        self.builder = builder
        self.lowering = Lowering(builder)

    def add_constraint(self, constraint: syntax.Constraint) -> None:
        self.lowering.reified_ranges.clear()
        if isinstance(constraint, syntax.BooleanOp) and constraint.connective == "and":
            rest = [x for x in constraint.operands if not self._try_add_directly(x)]
            self.lowering.add_formula(self._bind_node(syntax.BooleanOp("and", rest)))
        elif self._try_add_directly(constraint):
            return
        elif type(constraint) is syntax.Comparison and len(constraint.terms) > 1:
            terms, constant = self._bind_terms(constraint.terms)
            sense, bound, builder = constraint.sense, constraint.bound - constant, self.builder
            first_column = builder.first_column
            if sense != "!=" and terms and first_column[min(terms)] != first_column[max(terms)]:
                builder.add_row(*normalise_row(terms, sense, bound))
            else:
                self.lowering.add_formula(relations.encode_comparison(builder, terms, sense, bound))
        else:
            self.lowering.add_formula(self._bind_node(constraint))

    def bind_objective(self, statement: syntax.ObjectiveStatement) -> Objective:
        self.lowering.reified_ranges.clear()
        expression, sign = statement.expression, 1 if statement.is_maximised else -1
        weight, terms, constant = self._bind_probability_terms(expression.terms)
        probability.check_magnitudes(weight, terms, constant := constant + expression.constant)
        signed = {column: a if sign > 0 else -a for column, a in terms.items() if a}
        return Objective(sign * weight, signed, sign * constant, sign)

    def _try_add_directly(self, node: syntax.Constraint) -> bool:
        """Add the constraints that solvers take much faster without a reifying helper."""
        match node:
            case syntax.Comparison() if _has_probability(node):
                probability.add_probability_row(self.builder, *self._bind_probability_row(node))
            case syntax.AutomatonConstraint():
                automata.add_automaton(node, self.symbols, self.builder, is_negated=False)
            case syntax.BooleanOp("not", [syntax.AutomatonConstraint() as operand]):
                automata.add_automaton(operand, self.symbols, self.builder, is_negated=True)
            case syntax.BooleanOp("or", operands) if any(map(_has_probability, operands)):
                self.lowering.add_formula(formulas.make_or(*map(self._bind_disjunct, operands)))
            case _:
                return False
        return True

    def _bind_disjunct(self, node: syntax.Constraint) -> Formula:
        """Reify a limit in one direction, since its negation would push the probability down."""
        if not (isinstance(node, syntax.Comparison) and _has_probability(node)):
            return self._bind_node(node)
        return probability.enforce_probability_row(self.builder, *self._bind_probability_row(node))

    def _bind_probability_terms(self, terms: Mapping[Key, Number]) -> tuple[Number, Terms, Number]:
        """Return the log-probability's weight, the other terms, and their constant part."""
        rest = dict(terms)
        return rest.pop(syntax.LOG_PROBABILITY, 0), *self._bind_terms(rest)

    def _bind_probability_row(self, node: syntax.Comparison) -> tuple[Number, Terms, str, Number]:
        weight, terms, constant = self._bind_probability_terms(node.terms)
        return weight, terms, node.sense, node.bound - constant

    def _bind_node(self, node: syntax.Constraint) -> Formula:
        match node:
            case syntax.Comparison() if _has_probability(node):
                row = self._bind_probability_row(node)
                return probability.reify_probability_row(self.builder, *row)
            case syntax.AutomatonConstraint():
                return automata.reify_automaton(node, self.symbols, self.builder)
            case syntax.Comparison():
                return self._bind_comparison(node)
            case syntax.Proposition(key):
                return self._bind_boolean(key) if isinstance(key, str) else self._bind_label(*key)
            case syntax.LabelEquality(left, right, is_unquoted):
                return self._bind_equality(left, right, is_unquoted)
            case syntax.BooleanOp("not", [syntax.TableConstraint() as table]):
                return relations.encode_forbidden(self._bind_table(table))
            case syntax.BooleanOp("not", [operand]):
                return negate(self._bind_node(operand))
            case syntax.BooleanOp("<->", [left, right]):
                return formulas.make_iff(self._bind_node(left), self._bind_node(right))
            case syntax.BooleanOp(connective, operands):
                return formulas.make_junction(connective == "and", map(self._bind_node, operands))
            case syntax.TableConstraint():
                return relations.encode_allowed(self._bind_table(node))
            case syntax.AgreeAtMost(max_count, operands):
                quantities = list(map(self._bind_quantity, operands))
                return relations.encode_agree_at_most(self.lowering, max_count, quantities)
        assert isinstance(node, syntax.BddConstraint)
        conditions = [self.lowering.reify(self._bind_node(x)) for x in node.conditions]
        results: list[Formula] = [False, True]
        for index, low, high in node.nodes:
            results.append(self.lowering.reify_ite(conditions[index], results[low], results[high]))
        return results[-1]

    def _bind_terms(self, named_terms: Mapping[Key, Number]) -> tuple[Terms, Number]:
        terms: Terms = {}
        constant: Number = 0
        for key, a in named_terms.items():
            if isinstance(key, str):
                constant += self._add_variable(terms, key, a)
                continue
            if isinstance(key, syntax.CircuitTerm):
                if a:
                    raise ConstraintError(f"{key.value} belongs in an inequality or the objective")
                continue
            pair: Any = key.key if type(key) is syntax.Proposition else key
            if type(pair) is tuple and type(symbol := self.symbols[pair[0]]) is QuerySymbol:
                position = self._find_position(symbol, pair[1])
                if position is not None:
                    slot = symbol.first_slot + position
                    terms[slot] = terms[slot] + a if slot in terms else a
                    continue
            formula = self._bind_label(*key) if isinstance(key, tuple) else self._bind_node(key)
            literal = self.lowering.reify(formula)
            if isinstance(literal, Literal):
                constant += self.builder.add_literal(terms, literal, a)
            else:
                constant += a * literal
        self.builder.has_fractions |= Fraction in map(type, terms.values())
        return terms, constant

    def _add_variable(self, terms: Terms, name: str, factor: Number) -> Number:
        """Add `factor` times the variable's value to `terms`, and return the constant part."""
        symbol = self.symbols[name]
        if isinstance(symbol, HelperSymbol):
            terms[symbol.column] = terms.get(symbol.column, 0) + factor
            return 0
        if not isinstance(symbol, DiscreteSymbol):
            return factor * symbol
        values = parse_numeric_domain(symbol.variable.values)
        if values is None:
            example = f"[{name} = {symbol.variable.values[-1]!r}]"
            raise ConstraintError(f"{name} has labels, not numbers: test one, as in {example}")
        if not isinstance(symbol, QuerySymbol):
            return factor * values[symbol.position]
        for slot, value in enumerate(values, symbol.first_slot):
            if value:
                term = factor if value == 1 else factor * value
                terms[slot] = terms[slot] + term if slot in terms else term
        return 0

    def _bind_comparison(self, comparison: syntax.Comparison) -> Formula:
        sense, bound = comparison.sense, comparison.bound
        name = syntax.get_single_key(comparison.terms) if sense in ("=", "!=") else None
        if isinstance(name, str) and isinstance(symbol := self.symbols[name], DiscreteSymbol):
            values = parse_numeric_domain(symbol.variable.values)
            if not values or (comparison.is_label_test and bound not in values):
                # Look `bound` up as a label, so that a value outside the domain is an error.
                formula = self._bind_label(name, str(Decimal(bound.numerator) / bound.denominator))
                return formula if sense == "=" else negate(formula)
        terms, constant = self._bind_terms(comparison.terms)
        return relations.encode_comparison(self.builder, terms, sense, bound - constant)

    def _find_position(self, symbol: DiscreteSymbol, label: object) -> int | None:
        """Return the position of `label`, or None if it is the name of a variable instead."""
        try:
            return symbol.variable.get_position(label)
        except QueryError:
            if isinstance(label, str) and self.symbols.is_defined(label):
                return None
            raise

    def _bind_label(self, name: str, label: Any) -> Formula:
        """Return the formula for `name = label`, where `label` may also name a variable."""
        symbol = self.symbols[name]
        if isinstance(symbol, DiscreteSymbol):
            position = self._find_position(symbol, label)
            if position is None:
                return self._bind_equality(name, label)
            if not isinstance(symbol, QuerySymbol):
                return position == symbol.position
            return make_literal(symbol.first_slot, 1 << position, len(symbol.variable.values))
        value = parse_numeric_label(label)
        if isinstance(value, int | Fraction):
            return self._bind_comparison(syntax.Comparison({name: 1}, "=", value))
        return self._bind_equality(name, label)

    def _bind_boolean(self, name: str) -> Formula:
        symbol, is_boolean = self.symbols[name], False
        if isinstance(symbol, HelperSymbol):
            is_boolean = 0 <= symbol.helper.lower <= symbol.helper.upper <= 1
        elif isinstance(symbol, DiscreteSymbol):
            values = parse_numeric_domain(symbol.variable.values)
            is_boolean = values is not None and set(values) <= {0, 1}
        if not is_boolean:
            raise ConstraintError(f"{name} is not a 0/1 variable: compare it with a value")
        return self._bind_comparison(syntax.Comparison({name: 1}, "=", 1))

    def _bind_equality(self, left: str, right: str, is_unquoted: bool = False) -> Formula:
        if is_unquoted and isinstance(symbol := self.symbols[left], DiscreteSymbol):
            if not self.symbols.is_defined(right):
                return self._bind_label(left, right)
            if right in symbol.variable.values:
                raise ConstraintError(
                    f'{right} is both a variable and a label of {left}: write "{right}" for the '
                    f"label, or `{right}` for the variable"
                )
        first, second = (self._bind_quantity(syntax.Expression({x: 1})) for x in (left, right))
        return relations.encode_equality(self.builder, first, second)

    def _bind_quantity(self, operand: syntax.Expression) -> relations.Quantity:
        symbol = self.symbols[name] if isinstance(name := operand.key, str) else None
        if isinstance(symbol, DiscreteSymbol) and not parse_numeric_domain(symbol.variable.values):
            labels = make_label_keys(symbol.variable.values)
            if isinstance(symbol, QuerySymbol):
                return relations.Quantity(relations.build_cases(symbol.first_slot, labels))
            return relations.Quantity({labels[symbol.position]: True})
        terms, constant = self._bind_terms(operand.terms)
        return relations.Quantity.from_sum(self.builder, terms, constant + operand.constant)

    def _bind_table(self, table: syntax.TableConstraint) -> list[list[Formula]]:
        """Return the literal `name = label` for each cell of each row."""
        for name in table.names:
            self.symbols[name]  # an unknown name is an error even if the table has no rows
        pairs = (pair for row in table.rows for pair in zip(table.names, row, strict=True))
        cells = {pair: self._bind_cell(*pair) for pair in dict.fromkeys(pairs)}
        return [[cells[pair] for pair in zip(table.names, row, strict=True)] for row in table.rows]

    def _bind_cell(self, name: str, label: object) -> Formula:
        """Accept labels only, not variable names: a column's cells must be mutually exclusive."""
        symbol = self.symbols[name]
        if isinstance(symbol, DiscreteSymbol):
            symbol.variable.get_position(label)
        elif not isinstance(parse_numeric_label(label), int | Fraction):
            raise ConstraintError(f"expected a numeric value for {name}, got {label!r}")
        return self.lowering.reify(self._bind_label(name, label))
