import itertools
import random

import numpy as np
import pytest

import spnopt
from spnopt.constraints import automata
from spnopt.solving import registry
from spnopt.solving.search.domains import NOT_REMOVED, Domains, propagate_rows, restore_domains
from spnopt.solving.search.encoding import Encoding
from tests import oracle
from tests.constraints.enumeration import create_problem, enumerate_points

DOMAINS = {"a": (0, 1), "b": (0, 1, 2), "c": (0, 1, 2), "d": (0, 1, 2)}


def draw_automaton(rng, names, labels=(0, 1)):
    """Return a nondeterministic automaton over `names`, and its predicate."""
    triples = [x for x in itertools.product("pqr", labels, "pqr") if rng.random() < 0.35]
    triples.append(("p", 0, "r"))
    accepting = ["r", rng.choice("pqr")]

    def is_accepted(x):
        states = {"p"}
        for name in names:
            states = {b for a, label, b in triples if a in states and label == x[name]}
        return not states.isdisjoint(accepting)

    return spnopt.automaton(names, "p", accepting, triples), is_accepted


@pytest.mark.parametrize("seed", range(24))
def test_rows_match_enumeration(seed):
    rng, evidence = random.Random(seed), {"c": seed % 3} if seed % 2 else {}
    constraint, is_accepted = draw_automaton(rng, [*rng.choices("abcd", k=3), "d"], (0, 1, 2))
    constraint, is_allowed = [
        (constraint, is_accepted),
        (~constraint, lambda x: not is_accepted(x)),
        (constraint.iff(spnopt.var("a")), lambda x: is_accepted(x) == x["a"]),
    ][seed // 2 % 3]
    problem = create_problem(DOMAINS, evidence=evidence)
    problem.add(repr(constraint) if seed % 4 < 2 else constraint)
    variables, constraints = problem.conditioned.variables, problem.to_task().constraints
    expected = [x for x in oracle.enumerate_assignments(variables) if is_allowed(x | evidence)]
    assert enumerate_points(problem) == expected
    for unrolled in constraints.automata:
        for x in oracle.enumerate_assignments(variables):
            point = np.array([*x.values()] + [1] * len(constraints.helpers))
            is_complete = unrolled.complete_point(point, len(x))
            assert (
                is_complete == (x in expected) == (is_complete and constraints.is_satisfied(point))
            )


@pytest.mark.parametrize("seed", range(20))
def test_propagation_removes_every_unsupported_value(seed):
    rng, problem = random.Random(seed), create_problem(DOMAINS)
    constraint, is_accepted = draw_automaton(rng, [*DOMAINS], (0, 1, 2))
    if seed % 4 == 0:  # b equals d, so removing a value of one must remove it from the other
        triples = [x for k in range(3) for x in (("start", k, k), (k, k, "end"))]
        constraint = spnopt.automaton(["b", "d"], "start", ["end"], triples)
        is_accepted = lambda x: x["b"] == x["d"]  # noqa: E731
    problem.add(constraint)
    task, slots = problem.to_task(), [(x, v) for x in DOMAINS for v in DOMAINS[x]]
    base = Encoding(task.circuit, task.constraints).base
    removed = {(x, rng.choice(DOMAINS[x])) for x in rng.sample([*DOMAINS], 3)}
    is_allowed = np.ones(base.slot_count, bool)
    is_allowed[[slots.index(pair) for pair in removed]] = False
    domains = Domains.allocate(base.start, base.rows, is_allowed)
    restore_domains(base.rows, domains, 0)
    assignments = filter(is_accepted, oracle.enumerate_assignments(task.circuit.variables))
    supported = {pair for x in assignments if removed.isdisjoint(x.items()) for pair in x.items()}
    assert propagate_rows(base.rows, domains, 0) == bool(supported)
    remaining = {*itertools.compress(slots, domains.removed_at == NOT_REMOVED)}
    assert remaining == supported or not supported


@pytest.mark.parametrize("solver", registry.EXACT)
def test_optimum_matches_enumeration(solver, solver_reports):
    is_search = solver in ("auto", "search")
    for seed in range(12 if is_search else 4):
        circuit = oracle.generate_circuit(seed, include_edge_cases=seed % 2)
        problem, rng = spnopt.Problem(circuit), random.Random(seed)
        constraint, is_accepted = draw_automaton(rng, rng.sample(problem.query, 4))
        problem.add(constraint)
        ranked = oracle.rank_assignments(circuit, problem.query, {}, is_accepted)
        result = problem.solve(solver, threads=1)
        assert result.status == ("optimal" if ranked else "infeasible")
        assert not ranked or result.log_probability == pytest.approx(ranked[0][0], abs=1.1e-6)
        assert "search" in result.route or not is_search
    assert is_search or solver_reports[solver]


def test_text_takes_ranges_and_labels():
    problem = create_problem({f"x{v}": ("off", "on") for v in range(4)})
    problem.add("rest: automaton(x0..x3, s, {s, t}, {(s, off, s), (s, on, t), (t, off, s)})")
    assert all("onon" not in "".join(x.values()) for x in enumerate_points(problem))
    assert len(enumerate_points(problem)) == 8
    problem.add("pair: x1 = on and x2 = on")
    assert [rule.name for rule in problem.conflicts()] == ["rest", "pair"]
    problem.remove("rest")
    assert not problem.to_task().constraints.automata and problem.solve().status == "optimal"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("automaton((a, b), p, {p}, {(p, 7, p)})", "has no value '7'"),
        ("automaton((a, b), p, {z}, {(p, 0, p)})", "accepting state 'z' is in no transition"),
        ("automaton((a, b), p, {p}, {(p, 0)})", r"expected \(state, label, state\)"),
        ("bool h\nautomaton((a, h), p, {p}, {(p, 0, p)})", "discrete circuit variables, and h"),
        ("automaton((a, b), p)", "a comma and the accepting states"),
    ],
)
def test_rejects_invalid_automaton(text, message):
    with pytest.raises(spnopt.SpnoptError, match=message):
        create_problem(DOMAINS).add(text)


def test_rejects_automaton_above_limit(monkeypatch):
    monkeypatch.setattr(automata, "MAX_CELLS", 6)
    with pytest.raises(spnopt.SpnoptError, match="more than 6 transitions at b"):
        create_problem(DOMAINS).add("automaton((a, b, c), p, {p}, {(p, 0, p)})")
