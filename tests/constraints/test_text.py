import itertools
import random
import subprocess
import sys

import pytest

import spnopt
from spnopt.errors import BudgetError, ConstraintError, FormatError
from tests.constraints.enumeration import create_problem, enumerate_points, list_solutions
from tests.constraints.generator import LEAF_KINDS, ConstraintGenerator

BINARY_DOMAINS = dict.fromkeys("abc", (0, 1))
STRING_DOMAINS = {
    "blood pressure": ("low", "very high"),
    "größe": ("klein", "groß", "it's"),
    "or": ("low", "and", "very high"),
}


@pytest.mark.parametrize(
    ("text", "predicate"),
    [
        ("a + -3 b == -2", lambda a, b, c: a - 3 * b == -2),
        ("2a+2*b-c/2>=1.5;  # a note", lambda a, b, c: 2 * a + 2 * b - c / 2 >= 1.5),
        ("1 - (a - b) < 2 (c + .5)", lambda a, b, c: 1 - a + b < 2 * c + 1),
        ("1/3 a + 2/3 b = 1", lambda a, b, c: a and b),
        ("a or b and c", lambda a, b, c: a or (b and c)),
        ("NOT a = 1 AND b", lambda a, b, c: not a and b),
        ("not -a <= -1", lambda a, b, c: not a),
        ("a -> b -> c", lambda a, b, c: not a or not b or c),
        ("a or b -> c <-> a", lambda a, b, c: (not (a or b) or c) == a),
        ("!a || b && c", lambda a, b, c: not a or (b and c)),
        ("a \u2212 b \u2265 0 \u2192 c \u2260 1", lambda a, b, c: a < b or not c),
        ("[a != 1] + [b + c >= 2] + [a = c] = 2", lambda a, b, c: 1 - a + b * c + (a == c) == 2),
        ("cost: sum(a, 2 b) + count(c, a = 0) <= 2", lambda a, b, c: 2 * b + c + 1 <= 2),
        ("any_of(a, all_of(b, c))", lambda a, b, c: a or (b and c)),
        ("a in {1} and (b, c) in [(0, 1), (1, 0)]", lambda a, b, c: a and b != c),
        ("1 a = 7", lambda a, b, c: False),
        ("1 <= 2", lambda a, b, c: True),
    ],
)
def test_parses_operator_aliases_and_precedence(text, predicate):
    expected = [x for x in itertools.product((0, 1), repeat=3) if predicate(*x)]
    assert list_solutions(BINARY_DOMAINS, text) == expected


@pytest.mark.parametrize(
    ("text", "predicate"),
    [
        ("`blood pressure` = low", lambda p, g, o: p == "low"),
        ('"blood pressure" != "very high"', lambda p, g, o: p == "low"),
        ("größe = groß or größe = 'it''s'", lambda p, g, o: g != "klein"),
        (
            "[`or` = and] + [größe = \u201cit's\u201d] = 2",
            lambda p, g, o: (g, o) == ("it's", "and"),
        ),
        ("`or` = `blood pressure`", lambda p, g, o: p == o),
        ("'or' != 'blood pressure'", lambda p, g, o: p != o),
        ("all_different(`or`, `blood pressure`, größe)", lambda p, g, o: p != o),
        ("`or` not in {low, 'very high'}", lambda p, g, o: o == "and"),
    ],
)
def test_quoted_names_and_labels_round_trip(text, predicate):
    expected = [x for x in itertools.product(*STRING_DOMAINS.values()) if predicate(*x)]
    assert list_solutions(STRING_DOMAINS, text) == expected
    assert list_solutions(STRING_DOMAINS, repr(spnopt.parse(text)[0].body)) == expected


def test_arithmetic_uses_labels_not_positions():
    domains = {"dose": (0.5, 2.5, 10), "kids": ("0", "1", "2"), "age": ("1", "2.5", "3+")}
    assert list_solutions(domains, "dose + kids = 3.5 and age = 2.5") == [(2.5, "1", "2.5")]
    assert list_solutions(domains, "age = kids and [dose = 10]") == [(10, "1", "1")]
    options = {"query": ["dose"], "evidence": {"kids": "2", "age": "3+"}}
    assert list_solutions(domains, "age = '3+' -> dose < kids", **options) == [(0.5,)]


def test_ambiguous_word_must_be_quoted():
    domains = {"cause": ("rain", "yes"), "rain": ("no", "yes")}
    with pytest.raises(ConstraintError, match="both a variable and a label"):
        list_solutions(domains, "cause = rain")
    assert list_solutions(domains, "cause = 'rain'") == [("rain", "no"), ("rain", "yes")]
    assert list_solutions(domains, "cause = `rain`") == [("yes", "yes")]


def test_ranges_keep_leading_zeros():
    domains = dict.fromkeys(["q08", "q09", "q10"], (0, 1))
    assert list_solutions(domains, "bool h1..h2\nsum(q08..q10, h1..h2) = 5") == [(1,) * 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speed + ", "found the end of the line"),
        ("speed + flag", "expected a comparison"),
        ("flag", "expected a comparison"),
        ("0 <= speed <= 2", "cannot be chained"),
        ("speed * flag <= 1", "not linear"),
        ("speed / 0 <= 1", "non-zero constant"),
        ("sped <= 1", "unknown variable 'sped'; did you mean 'speed'"),
        ("colour = gren", "no value 'gren'.*did you mean 'green'"),
        ("[speed = 9] <= 0", "speed has no value '9'"),
        ("colour in {red, speed}", "colour has no value 'speed'"),
        ("colour + speed <= 1", "colour has labels, not numbers"),
        ("hidden = 1", "hidden is summed out"),
        ("1 = 1 or hidden = 1", "hidden is summed out"),
        ("speed -> flag", "speed is not a 0/1 variable"),
        ("flag = 1 => speed = 1", "write >= to compare, or -> to imply"),
        ("speed <= 1,5", "decimal separator is a point"),
        ("speed <= 1 000", "found '000' at column 12"),
        ("colour = dark red", "needs quotes"),
        ("colour = 'red", "quote is unterminated"),
        ("flag <-> flag <-> flag", "ambiguous"),
        ("alldifferent(speed, flag)", "did you mean 'all_different'"),
        ("at_most(flag)", "takes a limit"),
        ("agree_at_most(flag, speed)", "positive integer k"),
        ("(speed, flag) in {(1, 0), (1)}", "one value for each of 2"),
        ("distance(flag = 0, flag = 1) <= 1", "twice"),
        ("sum(x3..y5) <= 1", "ascending numbers"),
        ("int n", "expected a range"),
        ("int n in 3..2", "lower <= upper"),
        ("bool hidden", "already a variable"),
        ("speed <= 1e999999999", "more than 400 digits"),
    ],
)
def test_errors_name_file_line_and_cause(tmp_path, text, message):
    domains = {"speed": (0, 1, 2), "flag": (0, 1), "colour": ("red", "green"), "hidden": (0, 1)}
    path = tmp_path / "rules.txt"
    path.write_text(f"# limits\nspeed <= 2\n{text}\n")
    with pytest.raises(ConstraintError, match=f"rules.txt, line 3: .*{message}"):
        create_problem(domains, ["speed", "flag", "colour"]).add_file(path)


@pytest.mark.parametrize(
    "text",
    [
        "(" * 10_000 + "a = 1" + ")" * 10_000,
        "sum(" * 10_000,
        "sum(x0..x999999999) <= 1",
        "a" + " * 9e300" * 10_000 + " <= 1",
        "int n1..n999 in 0..5\nall_different(n1..n999)",
    ],
    ids=["brackets", "calls", "range", "product", "pairs"],
)
def test_rejects_input_over_limits(text):
    with pytest.raises(BudgetError, match="more than"):
        create_problem(BINARY_DOMAINS).add(text)


@pytest.mark.parametrize(
    "template", ["a <-> b -> c or a and not ({})", "[{}] + b >= 1", "(a <-> ({}))"]
)
def test_depth_limit_precedes_stack_overflow(template):
    text, accepted_depth = "a + c >= 1", 0
    with pytest.raises(BudgetError, match="nested more than 50"):
        for accepted_depth in range(60):  # noqa: B007
            create_problem(BINARY_DOMAINS).add(text)
            text = template.format(text)
    assert accepted_depth >= 10


def test_reads_bom_and_crlf_and_rejects_unreadable_files(tmp_path):
    path = tmp_path / "rules.txt"
    path.write_bytes("\ufeffa + b = 1\t\r\n\r\n  c\xa0>= a # why\r\n".encode())
    assert [str(rule) for rule in spnopt.read_constraints(path)] == [
        f"{path}, line 1: a + b = 1",
        f"{path}, line 3: c\xa0>= a",
    ]
    path.write_text("a = 1", encoding="utf-16")
    with pytest.raises(FormatError, match="not UTF-8"):
        spnopt.read_constraints(path)
    with pytest.raises(FormatError, match="cannot read"):
        spnopt.read_constraints(tmp_path / "absent.txt")


def try_enumerate_points(text):
    problem = create_problem(BINARY_DOMAINS)
    try:
        problem.add(text)
    except spnopt.SpnoptError as error:
        assert "\n" not in str(error)
        return None
    return enumerate_points(problem)


def test_fast_path_and_parser_agree_on_mutated_text():
    rng = random.Random(0)
    characters = "()[]{},:;'\"`#.-+*/<>=! \\\0é²"
    fragments = [*characters, "..", " not ", " in ", "1e9", "int ", "sum(", " - "]
    generator = ConstraintGenerator(rng, BINARY_DOMAINS)
    outcomes = []
    for _ in range(600):
        text = generator.draw_constraint(rng.choice(["linear"] * 5 + [*LEAF_KINDS, "logic"])).text
        for _ in range(rng.randint(0, 2)):
            index = rng.randrange(len(text) + 1)
            fragment, end = rng.choice(["", *fragments]), index + rng.choice([0, 1, 3])
            text = text[:index] + fragment + text[end:]
        outcomes.append(try_enumerate_points(text))
        # A leading space disables the fast path.
        assert outcomes[-1] == try_enumerate_points(f" {text}"), text
    assert 100 < outcomes.count(None) < 500


def test_linear_constraints_and_clauses_load_no_heavy_library():
    script = """
import sys, spnopt
builder = spnopt.CircuitBuilder({"a": 2, "b": 3})
builder.product([builder.categorical("a", [1, 2]), builder.categorical("b", [1, 2, 3])])
problem = spnopt.Problem(builder.build())
problem.add("a + 2 b != 3\\na = 1 -> a + b <= 2\\nall_different(a, b)")
row_count = problem.to_task().constraints.row_count
print(row_count > 0, {"dd", "sympy", "networkx"} & set(sys.modules))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "True set()\n", process.stderr


def test_observed_continuous_variable_is_a_constant():
    class ConstantDensity:
        def log_density(self, x):
            return 0.0

    continuous = spnopt.Variable("t", (0,), (ConstantDensity(),))
    builder = spnopt.CircuitBuilder([spnopt.Variable("a"), continuous])
    builder.product([builder.categorical("a", [1, 1]), builder.indicator("t", 0)])
    for value, expected in [(37.1, [{"a": 0}]), ("36.1", [{"a": 1}]), (37, [])]:
        problem = spnopt.Problem(builder.build(), evidence={"t": value})
        problem.add("t + a = 37.1")
        assert enumerate_points(problem) == expected
