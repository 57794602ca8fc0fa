import contextlib
import math
import random
import re

import numpy as np
import pytest

import spnopt
from spnopt.errors import FormatError, SpnoptError
from spnopt.formats import bif, uai

UAI = """MARKOV
3
2 3 2
2
2 1 0
1 0

6
1 2 3 4 5 6
2
1 0.5
"""

BIF = """network garden { }
variable rain { type discrete [ 2 ] { no, yes }; }
variable hoses { type discrete [ 3 ] { 0, 1, 2 }; }
variable wet { type discrete [ 2 ] { <5, >=5/day }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( hoses | rain ) {
  (yes) 0.9, 0.1, 0;
  (no) 0.5, 0.3, 0.2;
}
probability ( wet | rain, hoses ) {
  (no, 0) 1, 0;
  default 0.25, 0.75;
}
"""

JAVABAYES = """// The same network, as JavaBayes writes it
network "garden" { property "url = http://example.org/{a;b}" ; }
probability ( "wet" "rain" "hoses" ) { //3 variable(s)
  table 1 .25 .25 .25 .25 .25   0 .75 .75 .75 .75 .75 ; property note = (1, 2) ;
}
variable "rain" { type discrete[2] { "no" "yes" }; property "position = (1, 2)" ; }
variable "hoses" { type discrete[3] { "0" "1" "2" }; } /* a
comment */
variable "wet" { type discrete[2] { "<5" ">=5/day" }; }
probability ( "rain" ) { table 8e-1 2e-1 ; }
probability ( "hoses" "rain" ) { table 0.5 0.9 0.3 0.1 0.2 0.0 ; }
"""

MODELS = [(UAI, uai.parse_uai), (BIF, bif.parse_bif), (JAVABAYES, bif.parse_bif)]


def test_uai_preserves_partition_function_and_varies_last_variable_fastest():
    circuit = uai.parse_uai(UAI)
    assert circuit.log_total == pytest.approx(math.log(2 * (9 + 12 * 0.5)))
    assert math.exp(circuit.log_probability({"x0": 1, "x1": 2})) == pytest.approx(3 / 15)


@pytest.mark.parametrize("text", [BIF, JAVABAYES, BIF.replace("\n", "\r\n")])
def test_bif_keeps_names_and_labels(text):
    circuit = bif.parse_bif(text)
    assert [x.values for x in circuit.variables] == [("no", "yes"), (0, 1, 2), ("<5", ">=5/day")]
    assignment = {"rain": "yes", "hoses": 1, "wet": ">=5/day"}
    assert math.exp(circuit.log_probability(assignment)) == pytest.approx(0.2 * 0.1 * 0.75)
    assert circuit.marginals()["wet"]["<5"] == pytest.approx(0.4 + 0.6 * 0.25)


def test_bif_names_may_contain_spaces():
    circuit = bif.parse_bif(BIF.replace("rain", "heavy rain").replace("yes", "a lot"))
    assert circuit.marginals()["heavy rain"]["a lot"] == pytest.approx(0.2)


@pytest.mark.parametrize(("text", "parse"), MODELS)
def test_load_detects_the_format(tmp_path, text, parse):
    (tmp_path / "model").write_text(text)
    assert spnopt.load(tmp_path / "model").marginals() == parse(text).marginals()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 3 2", "2 0 2", "line 3: expected the number of values of x1"),
        ("2 3 2", "2 99999999999 2", "line 3: expected the number of values of x1"),
        ("2 1 0", "2 1 3", "line 5: expected a variable of factor 0 (0 to 2), not '3'"),
        ("2 1 0", "2 1 1", "line 5: expected a variable that factor 0 does not have yet"),
        ("\n6\n", "\n5\n", "line 8: expected the number of entries of factor 0 (6)"),
        ("0.5", "-1", "line 11: expected an entry of factor 1"),
        ("0.5", "0,5", "line 11: expected an entry of factor 1"),
        ("0.5", "nan", "line 11: expected an entry of factor 1"),
        ("0.5", "", "the file ends where an entry of factor 1 should be"),
        ("0.5", "0.5 7", "line 11: expected the end of the file"),
        ("1 0.5", "0 0", "the circuit gives every assignment probability zero"),
    ],
)
def test_malformed_uai_error_names_the_cause(old, new, message):
    with pytest.raises(FormatError, match=re.escape(message)):
        uai.parse_uai(UAI.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[ 3 ]", "[ 4 ]", "line 3: hoses declares [4] values and lists 3"),
        ("no, yes", "no, no", "line 2: variable 'rain' needs at least one value, each listed once"),
        ("variable wet", "variable rain", "line 4: two variables are named 'rain'"),
        ("hoses | rain", "hoses | rian", "line 6: unknown variable 'rian'; did you mean 'rain'?"),
        ("(yes)", "(maybe)", "line 7: rain has no value 'maybe'"),
        ("(yes)", "(no)", "line 8: this row of hoses is given twice"),
        ("(no, 0)", "(no)", "line 11: wet has 2 parents, not 1"),
        ("0.8, 0.2", "0.8, 0.3", "line 5: the probabilities of rain sum to 1.1, not 1"),
        ("0.8, 0.2", "0,8, 0,2", "line 5: rain needs 2 probabilities here, not 4"),
        ("0.8, 0.2", "1.2, -0.2", "line 5: the probabilities of rain must lie between 0 and 1"),
        ("  default 0.25, 0.75;\n", "", "wet has no probabilities for rain = no, hoses = 1"),
        ("probability ( rain ) { table 0.8, 0.2; }", "", "rain has no probability block"),
        ("( rain ) { table", "( rain | wet ) { default", "the network has a cycle"),
        ("0.75;\n}", "0.75;", "not the end of the file"),
    ],
)
def test_malformed_bif_error_names_the_cause(old, new, message):
    with pytest.raises(FormatError, match=re.escape(message)):
        bif.parse_bif(BIF.replace(old, new))


@pytest.mark.parametrize(("text", "parse"), MODELS)
def test_mutated_file_gives_distribution_or_spnopt_error(text, parse):
    rng = random.Random(0)
    tokens = re.findall(r"\s+|[\w.]+|.", text)
    for _ in range(300):
        mutated = list(tokens)
        for _ in range(rng.randint(1, 3)):
            replacements = [
                "",
                "1e999",
                "9" * 30,
                "²",
                '"',
                "/*",
                rng.choice(tokens),
                rng.choice(tokens),
            ]
            mutated[rng.randrange(len(tokens))] = rng.choice(replacements)
        with contextlib.suppress(SpnoptError):
            assert parse("".join(mutated)).log_probability({}) == pytest.approx(0)


# P(x0) = (.6, .4), P(x1) = (.7, .3), and P(x2 = 1 | x0, x1) = .1, .2, .3, .45 with x1 fastest.
HEADER = "BAYES\n3\n2 2 2\n3\n1 0\n1 1\n3 0 1 2\n"
COMMENTED_HEADER = "BAYES\n3\n2 2 2 \n3\n1 0   # a\n1 1   # b\n3 0 1 2   # c\n\n"
ROOTS = "\n2\n0.6 0.4\n2\n0.7 0.3\n8\n"
SPECIFIED = ".9 .1 .8 .2 .7 .3 .55 .45"
BAYES_FILES = {
    "specified": f"{HEADER}{ROOTS}{SPECIFIED}\n",
    "no final newline": f"{HEADER}{ROOTS}{SPECIFIED}",
    "c comments": f"c a network\nc\n{HEADER}c tables\n{ROOTS}{SPECIFIED}\n",
    "comments in prose": f"{COMMENTED_HEADER.replace('  #', '# table of')}{ROOTS}{SPECIFIED}\n",
    "rounded rows": f"{HEADER}{ROOTS}.909 .101 .792 .198 .7 .3 .55 .45\n",
    "pgmpy": f"{HEADER}{ROOTS}.9 .7 .8 .55 .1 .3 .2 .45",
    "pyAgrum": f"{COMMENTED_HEADER}{ROOTS}.9 .1 .7 .3 .8 .2 .55 .45\n",
}


@pytest.mark.parametrize("form", BAYES_FILES)
def test_every_form_of_a_bayes_file_gives_the_same_distribution(form):
    circuit = uai.parse_uai(BAYES_FILES[form])
    actual = np.exp(circuit.log_probabilities([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]]))
    assert actual == pytest.approx([0.42 * 0.1, 0.18 * 0.2, 0.28 * 0.3, 0.12 * 0.45])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BAYES_FILES["pyAgrum"].replace("   #", " #"), "table order is ambiguous.*pyAgrum"),
        (
            "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n.2 .3 .5\n9\n.1 .2 .7 .7 .1 .2 .2 .7 .1",
            "table order is ambiguous.*pgmpy",
        ),
        (BAYES_FILES["specified"][:-2], "line 14: the file may be truncated"),
    ],
    ids=["pyAgrum", "pgmpy", "truncated"],
)
def test_an_ambiguous_bayes_file_is_rejected_and_can_be_declared_markov(text, message):
    with pytest.raises(FormatError, match=message):
        uai.parse_uai(text)
    assert "x1" in uai.parse_uai(text.replace("BAYES", "MARKOV")).variables


def test_unnormalised_bayes_tables_are_unchanged():
    circuit = uai.parse_uai(f"{HEADER}{ROOTS}.9 0 .8 0 .7 0 .55 0\n")
    assert math.exp(circuit.log_total) == pytest.approx(0.378 + 0.144 + 0.196 + 0.066)


def test_reads_lg_entries_as_logarithms(tmp_path):
    (tmp_path / "m.LG").write_text("MARKOV\n1\n3\n1\n1 0\n3\n1 -2 -inf\n")
    assert spnopt.load(tmp_path / "m.LG").log_total == pytest.approx(np.logaddexp(1, -2))


def test_rounded_bif_rows_do_not_reweight_the_parent():
    circuit = bif.parse_bif(BIF.replace("0.9, 0.1, 0", "0.91, 0.105, 0").replace("0.5,", "0.485,"))
    assert circuit.marginals()["rain"]["yes"] == pytest.approx(0.2)


@pytest.mark.parametrize("labels", [("(0, 18]", "(18, inf)"), ("[0,5)", "low(ish)")])
def test_bif_labels_may_contain_brackets(labels):
    circuit = bif.parse_bif(BIF.replace("no", labels[0]).replace("yes", labels[1]))
    assert circuit.marginals()["rain"] == pytest.approx({labels[0]: 0.8, labels[1]: 0.2})
    assert circuit.marginals()["wet"]["<5"] == pytest.approx(0.4 + 0.6 * 0.25)
