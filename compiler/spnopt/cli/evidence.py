"""Parse `--evidence`: NAME=VALUE, NAME={VALUE,...} and NAME={VALUE:LIKELIHOOD,...}."""

import re
from collections.abc import Iterable
from contextlib import suppress

from spnopt.circuit import Variable, Variables
from spnopt.cli.lists import split_list
from spnopt.errors import QueryError

QUOTING_HINT = "to give a set, quote it for the shell, as in 'NAME={A,B}'"

# One item of the list: NAME={...}, whose commas separate its members, or else a CSV field.
_ITEM = re.compile(
    r'(?P<name>[^=,"\n]++)=[ \t]*+(?P<group>\{(?:"[^"]*+"|[^"{}])*+\})(?=[ \t]*+(?:[,\n]|$))'
    r'| *+(?:"[^"]*+")*+[^,\n]*+'
)


def parse_evidence(texts: Iterable[str] | None, variables: Variables) -> dict[str, object]:
    """Return the evidence in `texts`. Text that is a variable's label always means that label."""
    values: dict[str, str] = {}
    for item in split_list(_quote_groups(text, variables) for text in texts or ()):
        name, separator, value = (part.strip() for part in item.partition("="))
        if not (name and separator and value):
            raise QueryError(f"--evidence takes comma-separated NAME=VALUE pairs, got {item!r}")
        if values.setdefault(name, value) != value:
            both = f"{values[name]} and {value}"
            raise QueryError(f"--evidence assigns {name} two values: {both}; {QUOTING_HINT}")
        if _is_group(variables[name], value) and not value.endswith("}"):
            raise QueryError(
                f"--evidence: expected {name}={{A,B}} or {name}={{A:0.8,B:0.1}}, got {item!r}; "
                "check its braces and quotation marks"
            )
    return {name: _parse_value(variables[name], value) for name, value in values.items()}


def _is_group(variable: Variable, text: str) -> bool:
    return text.startswith("{") and variable.find_position(text) is None


def _quote_groups(text: str, variables: Variables) -> str:
    """Turn each NAME={...} into one quoted CSV field, unless a label ends at its first comma."""

    def quote_item(match: re.Match[str]) -> str:
        name, group = match["name"], match["group"]
        if group and _is_group(variables[name.strip()], group.partition(",")[0].strip()):
            return '"' + match[0].replace('"', '""') + '"'
        return match[0]

    return _ITEM.sub(quote_item, text)


def _parse_value(variable: Variable, text: str) -> object:
    if not _is_group(variable, text):
        return text
    members = split_list([text[1:-1]])
    if not any(":" in x and variable.find_position(x) is None for x in members):
        return members
    likelihoods: dict[str, object] = {}
    for member in members:
        label, separator, number = (part.strip() for part in member.rpartition(":"))
        if not separator:
            cause = f"give every value of {variable.name} a likelihood, or none"
            raise QueryError(f"--evidence: {cause}; {member!r} has none")
        if label in likelihoods:
            raise QueryError(f"--evidence lists {variable.name}={label} twice")
        likelihoods[label] = number  # if it stays text, validation rejects it
        with suppress(ValueError):
            likelihoods[label] = float(number)
    return likelihoods
