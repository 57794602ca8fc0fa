"""The lexical syntax of constraint text: tokenizing, and quoting names and labels."""

import re
from typing import NamedTuple

KEYWORDS = frozenset({"and", "or", "not", "in"})
_WORD = r"[^\W\d][\w\u0300-\u036f]*+(?:\.[\w\u0300-\u036f]++)*+"

_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<word>{_WORD})
      | (?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<quoted>"(?:[^"]|"")*+"|'(?:[^']|'')*+'
          | \u201c[^\u201c\u201d]*+\u201d | \u2018[^\u2018\u2019]*+\u2019)
      | (?P<name>`(?:[^`]|``)*+`)
      | (?P<end>(?:;\s*+)?(?:\#.*|$))
      | (?P<operator><->|<=>|->|[<>=!]=|=[<>]|<>|&&|\|\||\.\.|\S)
    )""",
    re.VERBOSE,
)
_ALIASES = {
    "==": "=",
    "=<": "<=",
    "<>": "!=",
    "<=>": "<->",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "!": "not",
    "~": "not",
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{NOT EQUAL TO}": "!=",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{RIGHTWARDS ARROW}": "->",
    "\N{LEFT RIGHT ARROW}": "<->",
}


class Token(NamedTuple):
    kind: str  # "word", "quoted", "name" (in backticks), "number", "end", an operator or a keyword
    text: str
    start: int


def tokenize(line: str) -> list[Token]:
    """Return the line's tokens. Exactly one, the last, has the kind "end"."""
    tokens = []
    for match in _TOKEN.finditer(line):
        kind = group = match.lastgroup or ""
        text = match[group]
        if group == "operator":
            kind = _ALIASES.get(text, text)
        elif group == "word" and text.lower() in KEYWORDS:
            kind = text.lower()
        elif group in ("quoted", "name"):
            text = text[1:-1].replace(2 * text[0], text[0])
        tokens.append(Token(kind, text, match.start(group)))
        if group == "end":
            break
    return tokens


def format_name(name: str) -> str:
    is_bare = re.fullmatch(_WORD, name) and name.lower() not in KEYWORDS
    return name if is_bare else quote_text(name, "`")


def format_label(label: object) -> str:
    text = str(label)
    return text if re.fullmatch(rf"{_WORD}|-?[0-9]+", text) else quote_text(text, '"')


def quote_text(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote
