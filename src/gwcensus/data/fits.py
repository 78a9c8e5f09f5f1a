"""Opening the table of a FITS file, with failures put in the user's terms."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gwcensus.data.formats import unreadable
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import require_file

FITS_SUFFIXES = (".fits", ".fit", ".fts")


@contextmanager
def fits_table(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The first table's header, and its columns by upper-case name. The file may be gzipped."""
    from astropy.io import fits

    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"), fits.open(path) as file:
            table = next((unit for unit in file if isinstance(unit, fits.BinTableHDU | fits.TableHDU)), None)
            if table is None:
                raise InputError(f"{path}: there is no table in this FITS file. Check that it is whole.")
            yield table.header, {name.upper(): table.data[name] for name in table.columns.names}
    except InputError:
        raise
    except (OSError, EOFError, TypeError, ValueError, zlib.error) as error:
        raise unreadable(path, "a FITS", f"damaged, or not a FITS file ({error}). Check that it is whole.") from error
