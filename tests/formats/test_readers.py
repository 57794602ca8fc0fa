import csv
import gzip
import math
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spnopt import Problem, SpnoptError, load
from spnopt.errors import BudgetError
from spnopt.formats import limits

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
FIGURE1_PROBABILITIES = [0.3, 0.15, 0.4, 0.15]
ASSIGNMENTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
INDICATORS = "l 1 0 0\nl 2 0 1\n"


@pytest.fixture
def load_content(tmp_path):
    def write_and_load(content):
        path = tmp_path / "net"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    return write_and_load


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_every_format_reads_figure1_with_any_encoding_and_whitespace(sample, load_content):
    original = sample.read_bytes()
    for content in (
        original,
        gzip.compress(original),
        b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n"),
        original.replace(b"\n", b"\r"),
        b"\n \n" + re.sub(rb"(?<![0-9]) ", b"\t", original).replace(b"\n", b" \n\n"),
        original.rstrip(),
    ):
        circuit = load_content(content)
        assert circuit.variables.names == ["x0", "x1"]
        assert np.exp(circuit.log_probabilities(ASSIGNMENTS)) == pytest.approx(
            FIGURE1_PROBABILITIES
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no nodes"),
        ("a,b\n1,2\n", "line 1: 'a,b' matches no supported network format"),
        (INDICATORS + "+ 0 1 0.5 3 0.5", "line 3: the child 3 of node 0 is missing"),
        (INDICATORS + "+ 0 1 0.5 2 -0.5", "line 3: node 0 has a negative"),
        (INDICATORS + "+ 0 1 0.5 2 nan", "line 3: node 0 has a negative, infinite or NaN"),
        (INDICATORS + "+ 0 1 0,5 2 0,5", "line 3: '0,5' is not a number"),
        (INDICATORS + "+ 0 1 0.5 2 1-2", "line 3: '1-2' is not a number"),
        (INDICATORS + "+ 0 1 0.5 2", "line 3: a sum needs"),
        (INDICATORS + "+ 0 1.5 0.5", "line 3: a child's id must be an integer"),
        (INDICATORS + "\n# note\nmax 0 1 2", "line 5: 'max 0 1 2' is not a node"),
        (INDICATORS + "* 0 1 2", "line 3: node 0 is not decomposable"),
        (INDICATORS + "l 3 1 0\n+ 0 1 1 3 1", "line 4: node 0 is not smooth"),
        (INDICATORS + "+ 3 0 1 1 1\n+ 0 3 1 2 1", "line 4: node 0 is its own descendant"),
        (
            INDICATORS + "l 2 0 0\n+ 0 1 1 2 1",
            "line 3: node 2 has a different definition on line 2",
        ),
        (
            INDICATORS + "+ 0 1 0 2 0\n",
            "line 3: the circuit gives every assignment probability zero",
        ),
        (INDICATORS + "+ 3 1 1 2 1", "line 1: the file has no node 0, so a variable must be"),
        ("i 1 1 1\n+ 2 1 1\n+ 3 1 1", "line 3: nodes 2 and 3 both have no parent"),
        ("l 0 0 0\nl 1 1 0\n+ 2 1 1", "line 3: the last node, the root, lacks x0"),
        ("Histogram(V0|[0,1];[1])", "expected breaks, densities and points"),
        ("psdd 2\nT 0 0 1 0.5", "line 2: a log-probability"),
        ("psdd 2\nL 0 0 0", "line 2: a variable must be an integer >= 1"),
        ("psdd 2\nL 0 0 1\nL 1 0 2", "line 3: the last node, the root, lacks x0"),
        ("psdd 2\nL 0 0 1\nL 1 0 2\nD 2 0 2 0 1 0", "line 4: the node needs"),
        ("jpc 1\nG 0 0 1 0.0 1.0", "line 2: 'G 0 0 1 0.0 1.0' is not a node"),
        ("(2)\nv 0 0\nv 0 1\n+ 0 1\n", "no line EOF"),
        ("(2)\nv 0 2\nEOF", "line 2: the value is outside"),
        ("(2)\nv 0 0\nn -1\n* 0 1\nEOF", "line 3: node 1 has a negative"),
        ("(0.5*(Bernoulli(V0|p=0.5)) + ", "may be truncated"),
        ("(0.5*(Bernoulli(V0|p=0.5)) + Bernoulli(V0|p=0.5))", "each term of a sum needs a weight"),
        ("(Bernoulli(V0|p=0.5) *\n Bernoulli(V0|p=0.5))", "line 2, column 21: .* not decomposable"),
        ("(Bernoulli(V0|p=0.5) * Bernoulli(V1|p=1.5))", "column 24: .* negative"),
        ("Bernoulli(V0|q=0.5)", "'p' is missing"),
        ("Gaussian(V0|mean=0;stdev=0)", "out of range"),
        ("Geometric(V0|p=0.5)", "unsupported kind of leaf"),
        ("(CLTREE(V0,V1|[1]))", "omits a Chow-Liu tree's parents"),
        ("(1*(Gaussian(a|mean=0;stdev=1)) + 1*(Bernoulli(a|p=0.5)))", "both discrete and contin"),
        ('{"Sum": {\n"children": [}}', "line 2, column 14: invalid JSON"),
        ('{"a": 1, "b": 2}', "not a network saved by"),
        ('{"format": "spnopt", "version": 2}', "expected version 1, got 2"),
        (pickle.dumps([1]), r"pickle.*spnopt\.from_model"),
        (gzip.compress(pickle.dumps([1])), r"pickle.*spnopt\.from_model"),
        (gzip.compress(INDICATORS.encode())[:-9], "gzip data is damaged"),
        (INDICATORS.encode("utf-16"), "save it as UTF-8"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value[-20:],
)
def test_malformed_input_raises_one_line_error_with_location(
    content, message, load_content, tmp_path
):
    with pytest.raises(SpnoptError, match=message) as caught:
        load_content(content)
    assert str(caught.value).startswith((f"{tmp_path / 'net'}: ", f"{tmp_path / 'net'}, line "))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        "l 0 0 999999999999",
        "(999999999999999999999999 2)\nv 0 0\nEOF",
        "jpc 1\nB 0 0 1 999999999999 -1",
        "(" * (limits.NESTING + 1),
        '{"Sum":' * 100_000,
        "".join(f"l {v} {v} 99999\n" for v in range(200)),
    ],
    ids=["value", "declared", "trials", "brackets", "json", "values"],
)
def test_rejects_input_over_a_limit(content, load_content):
    with pytest.raises(BudgetError):
        load_content(content)


@pytest.mark.parametrize("limit", ["NODES", "EDGES"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_every_reader_enforces_node_and_edge_limits(sample, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(BudgetError, match=limit.lower()):
        load(sample)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_size_limit_counts_decompressed_bytes(compress, tmp_path, monkeypatch):
    monkeypatch.setattr("spnopt.text.MAX_BYTES", 4999)
    (tmp_path / "big").write_bytes(compress(b"0" * 5000))
    with pytest.raises(BudgetError, match="big: too many bytes"):
        load(tmp_path / "big")


def test_error_names_missing_file_and_libra_directory(tmp_path):
    with pytest.raises(SpnoptError, match="absent: cannot read"):
        load(tmp_path / "absent")
    (tmp_path / "spac.m").write_text("spac")
    with pytest.raises(SpnoptError, match=r"directory.*spn2ac"):
        load(tmp_path)


def test_line_numbers_are_correct_across_block_boundaries(load_content):
    with pytest.raises(SpnoptError, match="line 30003: 'x' is not a number"):
        load_content(INDICATORS + (" " * 99 + "\n") * 30_000 + "+ 0 1 x")


def test_names_follow_columns_and_domains_contain_0_and_1(load_content):
    circuit = load_content("l 1 7 0\nl 2 3 2\n* 0 1 2")
    assert [(x.name, x.values) for x in circuit.variables] == [("x3", (0, 1, 2)), ("x7", (0, 1))]


@pytest.mark.parametrize("text", ["+ 0 1 1 2 3\n" + INDICATORS, "i 1 1 1\ni 2 1 2\n+ 3 1 1 2 3"])
def test_finds_root_at_opposite_end_of_file(text, load_content):
    assert load_content(text).log_probability({"x0": 1}) == pytest.approx(math.log(0.75))


@pytest.mark.parametrize(("line", "p"), [("+ 0 1", 0.5), ("+ 0 0 1 0", 0.5), ("+ 0 -99 1 0", 1.0)])
def test_distinguishes_libra_sums_from_maxspn_sums(line, p, load_content):
    circuit = load_content(f"(2)\nv 0 0\nv 0 1\n{line}\nEOF")
    assert circuit.log_probability({"x0": 1}) == pytest.approx(math.log(p))


def test_reads_binomial_leaf(load_content):
    table = load_content(f"jpc 1\nB 0 0 1 3 {math.log(0.2)}").marginals()["x0"]
    assert table == pytest.approx({k: math.comb(3, k) * 0.2**k * 0.8 ** (3 - k) for k in range(4)})


def test_reads_named_and_continuous_leaves(load_content):
    circuit = load_content(
        "(0.25*((Bernoulli(age_band|p=0.1) * Gaussian(size (cm)|mean=0.0;stdev=1.0))) + "
        "0.75*((Bernoulli(age_band|p=0.8) * Histogram(size (cm)|[0.,2.,3.];[0.4,0.2];[1.,2.5]))))"
    )
    normal = math.exp(-2) / math.sqrt(math.tau)
    joint = circuit.log_probability({"age_band": 1, "size (cm)": 2.0})
    assert joint == pytest.approx(math.log(0.025 * normal + 0.6 * 0.2))
    assert circuit.log_probability({"age_band": 1}) == pytest.approx(math.log(0.625))
    with pytest.raises(SpnoptError, match="continuous"):
        Problem(circuit)


def test_deep_brackets_parse_without_recursion(load_content):
    circuit = load_content("(" * 5000 + "Bernoulli(V0|p=0.25)" + ")" * 5000)
    assert circuit.log_probability({"x0": 1}) == pytest.approx(math.log(0.25))


def test_reads_nested_json_of_documented_depth(load_content):
    leaf = '{"Bernoulli": {"p": 0.25, "scope": [0]}}'
    circuit = load_content('{"Product": {"children": [' * 250 + leaf + "]}}" * 250)
    assert circuit.log_probability({"x0": 1}) == pytest.approx(math.log(0.25))


def test_rejects_tree_with_more_parents_than_variables(load_content):
    tree = '{"CLTree": {"scope": [0], "tree": [1, -1], "log_factors": [0, 0, 0, 0]}}'
    with pytest.raises(SpnoptError, match="expected 1 parents and tables, got 2 and 1"):
        load_content(tree)


def test_graphical_models_are_recognised(load_content):
    uai = load_content("BAYES\n1\n2\n1\n1 0\n2\n0.25 0.75\n")
    assert uai.log_probability({"x0": 1}) == pytest.approx(math.log(0.75))
    bif = "// a note\nnetwork n {}\nvariable a { type discrete [2] {no, yes}; }\n"
    circuit = load_content(bif + "probability (a) { table 0.25, 0.75; }")
    assert circuit.log_probability({"a": "yes"}) == pytest.approx(math.log(0.75))


def test_small_files_import_no_heavy_library():
    code = "import sys, spnopt; [spnopt.load(p) for p in sys.argv[1:]]; print(*sys.modules)"
    command = [sys.executable, "-c", code, *SAMPLES]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "pandas", "networkx", "ortools", "torch"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("deeprob-kit/model.json", 1e-5),
        ("deeprob-kit/labels.json", 1e-5),
        ("deeprob-kit/nltcs.json", 1e-5),
        ("deeprob-kit/nltcs_binary_clt.json", 1e-5),
        ("deeprob-kit/nltcs_clt_leaves.json", 1e-5),
        ("spflow-legacy/model.json", 1e-12),
        ("spflow-legacy/model.txt", 1e-12),
        ("spflow-legacy/mspn_histogram.json", 1e-12),
        ("spflow-legacy/mspn_histogram.txt", 0.03),  # four decimals of densities like 0.0017
    ],
)
def test_corpus_files_match_reference_likelihoods(corpus, name, tolerance):
    path = corpus / "formats" / name
    expected_name = "expected.csv" if path.stem == "model" else f"{path.stem}.expected.csv"
    rows = list(csv.DictReader(path.with_name(expected_name).read_text().splitlines()))
    expected = [float(row.pop("loglik")) for row in rows]
    actual = load(path).log_probabilities([{k: x for k, x in row.items() if x} for row in rows])
    assert actual == pytest.approx(expected, abs=tolerance, rel=0)


def test_reads_nltcs_in_three_formats(corpus):
    rows = np.loadtxt(corpus / "data/nltcs.test.csv.gz", delimiter=",", dtype=int)
    psdd = load(corpus / "networks/nltcs.psdd")
    assert psdd.log_probabilities(rows).mean() == pytest.approx(-6.044764, abs=1e-6)
    zero_based, one_based = map(
        load, (corpus / "networks/nltcs.spn", corpus / "formats/spn-text/nltcs.one-based.spn")
    )
    assert one_based.log_probabilities(rows[:200]) == pytest.approx(
        zero_based.log_probabilities(rows[:200])
    )
    small = load(corpus / "formats/psdd/little_4var.psdd")
    assert small.log_probabilities([[0] * 4]) == pytest.approx(math.log(0.07))
