"""Legacy SPFlow's equations, like (0.4*((Bernoulli(V0|p=0.3) * ...)) + 0.6*(...))."""

import math
import re
from typing import Any, NamedTuple

from spnopt.circuit import PRODUCT, SUM, Circuit, compute_log_weights
from spnopt.circuit.limits import check_limit
from spnopt.errors import CircuitError, FormatError, SpnoptError
from spnopt.formats import limits, node_records
from spnopt.formats.field_parsing import translate_errors
from spnopt.formats.model_importer import ModelImporter

_TOKEN = re.compile(
    r"""(?P<kind>[A-Za-z]\w*+)\((?P<name>[^|\n]{1,200}+)\|(?P<body>(?:[^()]++|\([^()]*+\))*+)\)
      | (?P<weight>-?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|nan|inf)\s*+\*
      | \S""",
    re.VERBOSE,
)
_NUMPY_SCALAR = re.compile(r"np\.[a-z]+[0-9]+|[()]")
_CLTREE_MESSAGE = "SPFlow's text omits a Chow-Liu tree's parents: use to_JSON or spnopt.from_model"


class _Bracket(NamedTuple):
    """The terms of an open bracket so far, and the factors of its unfinished term."""

    terms: list[int]
    weights: list[float]
    factors: list[int]


def parse_equation(text: str) -> Circuit:
    parser, expects_operand, offset = _EquationParser(), True, 0
    offsets: list[int] = []  # for each node, that of the token that completed it
    try:
        for token in _TOKEN.finditer(text):
            offset = token.start()
            consume = parser.consume_operand if expects_operand else parser.consume_operator
            expects_operand = consume(token)
            offsets += [offset] * (len(parser.importer) - len(offsets))
        if expects_operand or len(parser.brackets) > 1:
            raise FormatError("the text ends inside a node: the file may be truncated")
        return parser.importer.build_circuit(parser.close_bracket())
    except SpnoptError as error:
        if isinstance(error, CircuitError) and error.node is not None and error.node < len(offsets):
            offset = offsets[error.node]
        line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
        error.args = (f"line {line}, column {column}: {error}",)
        raise


class _EquationParser:
    """Each `consume_` method returns whether the next token must start an operand."""

    def __init__(self) -> None:
        self.importer, self.brackets = ModelImporter(), [_Bracket([], [], [])]

    def consume_operand(self, token: re.Match[str]) -> bool:
        terms, weights, factors = self.brackets[-1]
        if token["kind"]:
            factors.append(_add_leaf(self.importer, token["kind"], token["name"], token["body"]))
            return False
        if token["weight"] and not factors and len(weights) == len(terms):
            weights.append(float(token["weight"]))
            if not 0 <= weights[-1] < math.inf:
                raise FormatError("the weight is negative, infinite or NaN")
        elif token[0] == "(":
            check_limit(len(self.brackets), limits.NESTING, "nested brackets")
            self.brackets.append(_Bracket([], [], []))
        else:
            excerpt = token.string[token.start() : token.start() + 30]
            message = f"expected a leaf or a bracket, not {excerpt!r}"
            raise FormatError(_CLTREE_MESSAGE if excerpt.startswith("CLTREE") else message)
        return True

    def consume_operator(self, token: re.Match[str]) -> bool:
        if token[0] == ")" and len(self.brackets) > 1:
            node = self.close_bracket()
            self.brackets[-1].factors.append(node)
            return False
        if token[0] == "+":
            self._close_term()
        elif token[0] != "*":
            raise FormatError(f"expected * or + after a node, not {token[0][:30]!r}")
        return True

    def close_bracket(self) -> int:
        self._close_term()
        terms, weights, _ = self.brackets.pop()
        log_weights = compute_log_weights(weights)
        return self.importer.add_node(SUM, terms, log_weights) if weights else terms[0]

    def _close_term(self) -> None:
        terms, weights, factors = self.brackets[-1]
        terms.append(factors[0] if len(factors) == 1 else self.importer.add_node(PRODUCT, factors))
        factors.clear()
        if len(terms) > 1 and len(weights) != len(terms):
            raise FormatError("each term of a sum needs a weight")


def _add_leaf(importer: ModelImporter, kind: str, name: str, body: str) -> int:
    if kind == "CLTREE":
        raise FormatError(_CLTREE_MESSAGE)
    parts = _NUMPY_SCALAR.sub("", body).split(";")
    name = name.strip()
    column = int(name[1:]) if re.fullmatch(r"V[0-9]{1,15}", name) else name
    with translate_errors(f"{kind:.40}({name!r})"):
        fields: dict[str, Any]
        if kind == "Histogram":
            if len(parts) != 3:
                raise FormatError("expected breaks, densities and points, separated by ;")
            fields = dict(zip(("breaks", "densities", "bin_repr_points"), parts, strict=True))
        else:
            fields = {key.strip(): value for key, value in (part.split("=") for part in parts)}
        if kind == "CategoricalDictionary":
            fields["p"] = dict(pair.split(":") for pair in fields["p"].strip("{} ").split(","))
        return node_records.add_leaf_record(importer, kind, column, fields)
