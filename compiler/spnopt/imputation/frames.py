"""Write labels into a DataFrame's column, preserving its dtype."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from spnopt.imputation.table_profile import TableProfile
from spnopt.tables import CellReader


def fill_column(
    column: Any, positions: Mapping[int, int], reader: CellReader, profile: TableProfile
) -> Any:
    """Return a copy of `column` with the label at `positions[r]` in each row r.

    The dtype becomes `object` only if it cannot hold a label, as a numeric one cannot hold a bin.
    """
    if isinstance(column.dtype, pd.SparseDtype):
        filled = fill_column(column.sparse.to_dense(), positions, reader, profile)
        return filled.astype(pd.SparseDtype(filled.dtype, column.dtype.fill_value))
    examples = dict(profile.modal_cells[reader.variable.name])
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_categorical and reader.bins is None:
        lenient = CellReader(reader.variable)
        examples = {lenient[x]: x for x in column.cat.categories if lenient.accepts(x)} | examples
    texts = profile.infer_spellings(reader)
    # An object column may mix text with numbers, so each label takes the type of a similar cell.
    is_text = [isinstance(label, str) for label in reader.variable.values]
    example_by_kind = {is_text[k]: cell for k, cell in examples.items() if k >= 0}
    if isinstance(column.dtype, pd.StringDtype):
        example_by_kind = {False: "", True: ""}
    for k in set(positions.values()) - examples.keys():
        examples[k] = _convert_label(reader, k, texts[k], example_by_kind.get(is_text[k]))
    cells: Any = [examples[k] for k in positions.values()]
    if is_categorical:
        new_categories = [x for x in dict.fromkeys(cells) if x not in column.cat.categories]
        column = column.cat.add_categories(new_categories)
    elif (cast := _cast_cells(cells, column.dtype, reader, list(positions.values()))) is not None:
        column, cells = column.copy(), cast
    else:
        column = column.astype(object)
    column.iloc[list(positions)] = cells
    return column


def _convert_label(reader: CellReader, position: int, text: str, example: Any) -> Any:
    """Return the label at `position`, converted to the type of `example` if that round-trips."""
    label, cell_type = reader.variable.values[position], type(example)
    if isinstance(example, str):
        return text
    with suppress(ArithmeticError, TypeError, ValueError):
        convert = getattr(cell_type, "fromisoformat", cell_type)
        if reader[cell := convert(label if cell_type is bool else str(label))] == position:
            return cell
    return label


def _cast_cells(cells: list[Any], dtype: Any, reader: CellReader, positions: list[int]) -> Any:
    """Return `cells` as an array of `dtype`, or None unless they round-trip to `positions`."""
    with suppress(ArithmeticError, TypeError, ValueError):
        cast = pd.Series(cells, dtype=dtype)
        if [reader[cell] for cell in cast.tolist()] == positions:
            return cast.array
    return None
