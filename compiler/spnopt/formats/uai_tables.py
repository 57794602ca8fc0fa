"""The order of a `BAYES` table's entries, which pgmpy and pyAgrum write against the specification.

In the specification the scope's last variable, the child, varies fastest. In pgmpy the
first variable does. In pyAgrum the child does, followed by the first parent.
"""

import re

import numpy as np

from padd.arrays import Floats
from spnopt.errors import FormatError
from spnopt.graphical.factors import ROW_SUM_TOLERANCE, normalise_rows

_PYAGRUM_HEADER = re.compile(r"BAYES\n\d+\n(?:\d+ )++\n\d+\n(?:\d+(?: \d+)++   # .*+\n)++\n")
_PGMPY_FILE = re.compile(r"BAYES\n(?:\d[\d ]*+\n)++\n[^\s#]++(?:[ \n][^\s#]++)*+")
_SCOPE_WITH_NAME = re.compile(r"^[ \t]*+\d++(?:[ \t]++\d++)++[ \t]*+#[ \t]*+\w++[ \t]*+$", re.M)
_REMEDY = "save it as BIF instead; if not, replace BAYES with MARKOV"


def decode_bayes_tables(text: str, tables: list[Floats]) -> list[Floats]:
    """Take `tables` read in the specification's order, and reorder them as their writer intended.

    Rounded conditional distributions are normalised. Other tables are valid too, and are kept.
    """
    as_pgmpy = [table.reshape(table.shape[::-1]).T for table in tables]
    if not _has_unit_rows(tables):
        if _has_unit_rows(as_pgmpy):
            return list(map(normalise_rows, as_pgmpy))
        if not text[-1].isspace() and _has_unit_rows(tables[:-1]):
            line = text.count("\n") + 1
            raise FormatError(
                f"line {line}: the file may be truncated: it has no final newline, and only its "
                "last table's rows do not sum to 1. If it is complete, add a newline"
            )
        return tables
    as_pyagrum = list(map(_reverse_parents, tables))
    if _PYAGRUM_HEADER.match(text):
        tables = as_pyagrum
    elif len(_SCOPE_WITH_NAME.findall(text)) == len(tables) and _is_unequal(tables, as_pyagrum):
        raise FormatError(
            "the table order is ambiguous: each scope has a name after it, as pyAgrum writes, and "
            f"pyAgrum varies the first parent fastest. If pyAgrum wrote this file, {_REMEDY}"
        )
    elif _PGMPY_FILE.fullmatch(text) and _has_unit_rows(as_pgmpy) and _is_unequal(tables, as_pgmpy):
        raise FormatError(
            "the table order is ambiguous: the rows sum to 1 both as specified and as pgmpy "
            f"writes them, with the child slowest. If pgmpy wrote this file, {_REMEDY}"
        )
    return list(map(normalise_rows, tables))


def _has_unit_rows(tables: list[Floats]) -> bool:
    return all(x.ndim and (abs(x.sum(axis=-1) - 1) <= ROW_SUM_TOLERANCE).all() for x in tables)


def _is_unequal(tables: list[Floats], others: list[Floats]) -> bool:
    return not all(map(np.array_equal, tables, others, strict=True))


def _reverse_parents(table: Floats) -> Floats:
    *parents, child = table.shape
    axes = [*reversed(range(len(parents))), len(parents)]
    return table.reshape(*reversed(parents), child).transpose(axes)
