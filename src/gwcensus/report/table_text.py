"""A table as text, a piece at a time, so that millions of rows need little memory."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd

from gwcensus.data.exports import csv_text

_PIECE_ROWS = 100_000


def table_text(table: pd.DataFrame | Iterable[pd.DataFrame], form: str) -> Iterator[str]:
    """Yield the text in the form "json", "csv" or "plain". A table in several pieces must hold only numbers."""
    pieces = _pieces(table) if isinstance(table, pd.DataFrame) else iter(table)
    first, second = next(pieces), next(pieces, None)
    every = chain([first], [] if second is None else [second], pieces)
    if form == "json":
        for index, piece in enumerate(every):
            yield ("," if index else "[") + piece.to_json(orient="records", indent=1)[1:-1].rstrip()
        yield "\n]\n"
    elif second is None:
        yield (
            csv_text(first)
            if form == "csv"
            else first.to_string(index=False, float_format="{:.4g}".format, na_rep="-") + "\n"
        )
    else:
        yield from _numbers(every, first, as_csv=form == "csv")


def _pieces(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    numeric = all(map(pd.api.types.is_numeric_dtype, table.dtypes))
    step = _PIECE_ROWS if numeric else max(len(table), 1)
    return (table.iloc[start : start + step] for start in range(0, max(len(table), 1), step))


def _numbers(pieces: Iterable[pd.DataFrame], like: pd.DataFrame, as_csv: bool) -> Iterator[str]:
    """NumPy writes numbers several times faster than pandas, and keeps the columns of all the pieces in line."""
    widths = ["" if as_csv else str(max(len(name), 10)) for name in like]
    kinds = ["d" if dtype.kind == "i" else ".10g" if as_csv else ".4g" for dtype in like.dtypes]
    separator = "," if as_csv else " "
    yield separator.join(f"{name:>{width}}" for name, width in zip(like, widths, strict=True)) + "\n"
    for piece in pieces:
        formats = [f"%{width}{kind}" for width, kind in zip(widths, kinds, strict=True)]
        np.savetxt(text := io.StringIO(), piece.to_numpy(float), formats, separator)
        yield text.getvalue()
