"""Mutated files raise a one-line SpnoptError, or load as a valid circuit."""

import json
import random
import re
from pathlib import Path

import pytest

from spnopt import SpnoptError, load
from spnopt.formats.cases import read_cases, read_map

TEST_DIRECTORY = Path(__file__).parent
SEED_FILES = [*sorted((TEST_DIRECTORY / "samples").iterdir()), TEST_DIRECTORY / "version1.json"]
ITERATIONS = 120
TOKENS = [
    *[
        "0",
        "1",
        "2",
        "-1",
        "0.5",
        "1e308",
        "-1e308",
        "1e999",
        "1e-320",
        "nan",
        "inf",
        "NaN",
        "99999999999999999999",
        "0x1",
        "1_0",
        "é",
        "٣",
    ],
    *[
        "+",
        "*",
        "l",
        "L",
        "D",
        "T",
        "c",
        "v",
        "n",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        ",",
        ";",
        "|",
        "=",
        "#",
        '"',
        "null",
        "EOF",
    ],
    *("", "\n", "\0", "\x0b", "\x1c", "\xa0", "\u2028"),
]
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    0.5,
    1e308,
    10**400,
    float("nan"),
    "",
    "a\nb",
    "\ud800",
    [],
    [[]],
    {},
]


def mutate_text(text, rng):
    tokens = (
        re.findall(r"[\w.-]+|.", text, re.DOTALL) if rng.random() < 0.8 else text.splitlines(True)
    )
    for _ in range(rng.randint(1, 3)):
        k = rng.randrange(len(tokens))
        tokens[k] = rng.choice([rng.choice(TOKENS), rng.choice(tokens), tokens[k] * 2, ""])
    return "".join(tokens[: rng.randrange(len(tokens))] if rng.random() < 0.1 else tokens)


def mutate_json(text, rng):
    document = json.loads(text)
    locations, stack = [], [document]
    while stack:
        container = stack.pop()
        for key in container if isinstance(container, dict) else range(len(container)):
            locations.append((container, key))
            stack += [container[key]] * isinstance(container[key], dict | list)
    container, key = rng.choice(locations)
    other, other_key = rng.choice(locations)
    if rng.random() < 0.2:
        del container[key]
    else:
        container[key] = rng.choice(
            [*VALUES, [container[key]], json.loads(json.dumps(other[other_key]))]
        )
    return json.dumps(document)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEED_FILES, ids=lambda path: path.name)
def test_mutated_networks_are_rejected_or_valid(seed, tmp_path):
    rng, path, text = random.Random(seed.name), tmp_path / "net", seed.read_text("utf-8")
    rejected_count = 0
    for _ in range(ITERATIONS):
        mutate = mutate_json if seed.suffix == ".json" and rng.random() < 0.8 else mutate_text
        path.write_text(mutate(text, rng), "utf-8")
        try:
            circuit = load(path)
        except SpnoptError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            rejected_count += 1
        else:
            assert circuit.log_probability({}) == pytest.approx(0, abs=1e-6)
    assert rejected_count > ITERATIONS / 10


def test_mutated_cases_are_rejected_or_valid(figure1, tmp_path):
    rng, path, rejected_count = random.Random(0), tmp_path / "cases", 0
    readers = {
        "1 0\n2 1 0\n": lambda: read_cases(figure1.variables, path),
        "1 0 1\n2 1 0 0 1\n": lambda: read_cases(figure1.variables, evidence=path),
        "q 0\nm\ne 1 1\nq 1\nm 0\ne\n": lambda: read_map(figure1.variables, path),
        "0\n1 1\n": lambda: read_map(figure1.variables, path),
    }
    for text, read in [*readers.items()] * (ITERATIONS // 2):
        path.write_text(mutate_text(text, rng), "utf-8")
        try:
            assert all(set(case.query) <= {"A", "B"} - set(case.evidence) for case in read())
        except SpnoptError:
            rejected_count += 1
    assert rejected_count > ITERATIONS / 10
