"""`SatModel.solve`, compared with enumeration."""

import math

import pytest
from ortools.sat.python.cp_model import Domain

from spnopt.solving.extended import decomposition, sat_fallback
from tests.export.extensions import DOMAINS, LOWERINGS, Case


def create_case(seed, lowering):
    case = Case(seed, lowering, "to_cp_sat")
    for name, domain in DOMAINS.items():
        case.terms[name] = case.model.new_int_var(domain[0], domain[-1], name)
    return case


def draw_literals(case, count):
    """Return literals, and a function that lists their truth values."""
    atoms = [("b", 1), ("h", 1), *((f"x{v}", k) for v in range(4) for k in range(2))]
    chosen = [(*case.rng.choice(atoms), case.rng.random() < 0.5) for _ in range(count)]
    variables = [case.open.indicator(x, k) if x[0] == "x" else case.terms[x] for x, k, _ in chosen]
    literals = [x if atom[2] else ~x for x, atom in zip(variables, chosen, strict=True)]
    return literals, lambda v: [(v[x] == k) == is_positive for x, k, is_positive in chosen]


def add_linear(case):
    (expression, evaluate), values = case.draw_sum(), case.rng.sample(range(-4, 6), 6)
    match case.rng.randrange(4):
        case 0:
            return case.model.add(expression <= values[0]), lambda v: evaluate(v) <= values[0]
        case 1:
            return case.model.add(expression == values[0]), lambda v: evaluate(v) == values[0]
        case 2:
            return case.model.add(expression != values[0]), lambda v: evaluate(v) != values[0]
    constraint = case.model.add_linear_expression_in_domain(expression, Domain.from_values(values))
    return constraint, lambda v: evaluate(v) in values


def add_boolean(case):
    literals, evaluate = draw_literals(case, case.rng.randint(1, 4))
    counts = {"bool_or": (1, 2, 3, 4), "bool_and": (len(literals),), "bool_xor": (1, 3)}
    counts |= {"at_most_one": (0, 1), "exactly_one": (1,)}
    kind = case.rng.choice([*counts])
    return getattr(case.model, f"add_{kind}")(literals), lambda v: sum(evaluate(v)) in counts[kind]


def add_table(case):
    rows = [tuple(case.rng.randint(0, 2) for _ in range(3)) for _ in range(9)]
    names, is_allowed = case.rng.sample(["u", "w", "b", "h"], 2), case.rng.random() < 0.5
    add = case.model.add_allowed_assignments if is_allowed else case.model.add_forbidden_assignments
    constraint = add([*map(case.terms.get, names), 1 + case.open.indicator("x2", 1)], rows)
    return constraint, lambda v: ((*map(v.get, names), 1 + (v["x2"] == 1)) in rows) == is_allowed


def add_all_different(case):
    names = case.rng.sample([*case.terms], 3)
    constraint = case.model.add_all_different([case.terms[x] for x in names])
    return constraint, lambda v: len({v[x] for x in names}) == 3


def add_enforced(case):
    constraint, holds = case.rng.choice([add_linear, add_boolean, add_table])(case)
    literals, evaluate = draw_literals(case, case.rng.randint(1, 2))
    constraint.only_enforce_if(literals)
    return constraint, lambda v: not all(evaluate(v)) or holds(v)


def add_assumption(case):
    literals, evaluate = draw_literals(case, 1)
    return case.model.add_assumptions(literals), lambda v: all(evaluate(v))


def edit_domain(case):
    name, value = case.rng.choice(["x2", "x3", "h", "u"]), case.rng.randrange(2)
    variable = case.open.indicator(name, 1) if name[0] == "x" else case.terms[name]
    domain = case.model.proto.variables[variable.index].domain
    domain.clear()
    domain.extend([-1, -1, 2, 2] if name == "u" else [value, value])
    return None, lambda v: v[name] in (-1, 2) if name == "u" else (v[name] == 1) == value


def clear_side_constraint(case):
    case.model.proto.constraints[4].clear_linear()
    case.side_predicate = lambda v: True
    return None, lambda v: True


def add_maximum(case):
    (left, get_left), (right, get_right) = case.draw_sum(), case.draw_sum()
    constraint = case.model.add_max_equality(case.terms["u"], [left, right])
    return constraint, lambda v: v["u"] == max(get_left(v), get_right(v))


def link_variable(case, name):
    variable = case.model.new_int_var(0, 2, "")
    case.model.add(variable == case.terms[name])
    return variable


def add_product(case):
    factors = [link_variable(case, "x1"), link_variable(case, "x3")]
    constraint = case.model.add_multiplication_equality(case.terms["w"] + 1, factors)
    return constraint, lambda v: v["w"] + 1 == v["x1"] * v["x3"]


def add_element(case):
    array = [case.rng.randint(0, 2) for _ in range(3)]
    constraint = case.model.add_element(link_variable(case, "x0"), array, link_variable(case, "x2"))
    return constraint, lambda v: array[v["x0"]] == v["x2"]


def add_intervals(case):
    starts = link_variable(case, "x2"), case.terms["u"], link_variable(case, "x3")
    intervals = [case.model.new_fixed_size_interval_var(x, 1, "") for x in starts]
    return case.model.add_no_overlap(intervals), lambda v: len({v["x2"], v["u"], v["x3"]}) == 3


def add_automaton(case):
    labels = [link_variable(case, f"x{v}") for v in range(4)]
    transitions = [(state, k, (state + k) % 3) for state in range(3) for k in range(3)]
    constraint = case.model.add_automaton(labels, 0, [1], transitions)
    return constraint, lambda v: sum(v[f"x{k}"] for k in range(4)) % 3 == 1


def add_circuit(case):
    literals, evaluate = draw_literals(case, 2)
    constraint = case.model.add_circuit([(0, 1, literals[0]), (1, 0, literals[1])])
    return constraint, lambda v: all(evaluate(v))


def add_wide_variable(case):
    wide = case.model.new_int_var_from_domain(Domain.from_values([0, 2**40, 3 * 2**40]), "")
    constraint = case.model.add(wide == 2**40 * (case.terms["x2"] + case.terms["x3"]))
    return constraint, lambda v: v["x2"] + v["x3"] in (0, 1, 3)


SUPPORTED = [add_linear, add_boolean, add_table, add_all_different, add_enforced, add_assumption]
SUPPORTED += [edit_domain, clear_side_constraint]
UNSUPPORTED = [add_maximum, add_product, add_element, add_intervals, add_automaton, add_circuit]
UNSUPPORTED += [add_wide_variable]


def extend_case(case, *adders):
    case.predicates += [add(case)[1] for add in adders]


@pytest.mark.parametrize("add", SUPPORTED)
@pytest.mark.parametrize("seed", range(9))
def test_search_solves_supported_constraints(seed, add):
    case = create_case(seed + 100 * SUPPORTED.index(add), LOWERINGS[seed % 3])
    extend_case(case, add, case.rng.choice(SUPPORTED[:6]))
    before, result = str(case.model.proto), case.open.solve("search")
    case.check_result(result)
    assert result.route == ("search",) and str(case.model.proto) == before


@pytest.mark.parametrize("add", UNSUPPORTED)
@pytest.mark.parametrize("seed", range(6))
def test_cp_sat_completes_unsupported_constraints(seed, add, monkeypatch):
    case = create_case(seed + 100 * UNSUPPORTED.index(add), LOWERINGS[seed % 3])
    extend_case(case, add, *case.rng.sample(SUPPORTED[:5], seed % 2))
    monkeypatch.setattr(decomposition, "_FIRST_ROUND_COUNT", 1000 if seed < 4 else 1)
    if seed < 4:
        monkeypatch.delattr(sat_fallback, "add_log_space")  # no-goods alone must suffice
    before, result = str(case.model.proto), case.open.solve("search")
    case.check_result(result)
    assert result.route == ("search", "cp-sat") or result.status == "infeasible"
    assert str(case.model.proto) == before


@pytest.mark.parametrize("has_residual", [False, True])
@pytest.mark.parametrize("weight", [1, 0.3, 25, 1e-9, 0, -1])
@pytest.mark.parametrize("seed", range(6))
def test_objective_matches_enumeration(seed, weight, has_residual):
    case = create_case(seed + 10 * has_residual, LOWERINGS[seed // 2 % 2])
    extend_case(case, add_linear, *case.rng.sample(UNSUPPORTED, has_residual))
    case.set_objective(weight, has_terms=seed > 0, sign=case.rng.choice([1, -1]))
    result = case.open.solve("search")
    case.check_result(result)
    if weight > 0.1 and not has_residual:
        assert result.route == ("search",)


@pytest.mark.parametrize("weight", [1, 0, -1])
@pytest.mark.parametrize("seed", range(12))
def test_threshold_applies_to_exact_log_probability(seed, weight):
    case = create_case(seed, LOWERINGS[seed // 2 % 2])
    threshold = case.draw_threshold()
    constraint = case.model.add(case.open.at_least(threshold))
    literals, evaluate = draw_literals(case, seed % 3 == 0)
    constraint.only_enforce_if(literals)
    case.predicates.append(
        lambda v: v["log"] > -math.inf and (v["log"] >= threshold - 1e-9 or not all(evaluate(v)))
    )
    case.set_objective(weight, has_terms=seed % 4 > 0, sign=-1)
    case.check_result(case.open.solve())


@pytest.mark.parametrize("seed", range(6))
def test_cleared_and_integer_objectives(seed):
    case = create_case(seed, LOWERINGS[seed % 3])
    case.model.clear_objective()
    case.objective = lambda v: 0
    case.check_result(case.open.solve())
    expression, evaluate = case.draw_sum()
    case.model.minimize(expression + 4)
    case.sign, case.objective = -1, lambda v: -evaluate(v) - 4
    case.check_result(case.open.solve())
    case.model.proto.objective.domain.extend([1, 100])
    case.predicates.append(lambda v: evaluate(v) >= 1)
    case.check_result(case.open.solve())
