"""Get Quaia or GLADE+, and keep only positions and redshifts."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console

from gwcensus.data.catalogs import read_catalog, write_catalog
from gwcensus.data.healpix_maps import read_map
from gwcensus.data.releases import tracer_files
from gwcensus.data.releases.zenodo import ZENODO, Zenodo, connect
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import make_folder, write_bytes
from gwcensus.workflows.fetching import fetched


def download_tracer(name: str, source: Path | None, mirror: str | None, dry_run: bool, console: Console) -> None:
    wanted, reduced = tracer_files.ORIGINALS[name], tracer_files.reduced_path(name)
    if reduced.exists():
        console.print(f"{name} is in {reduced.parent}")
    elif source is not None:
        folder = source.parent if source.is_file() else source
        paths = [
            source if source.is_file() and file == wanted[0] else next(folder.rglob(file), None) for file in wanted
        ]
        if None in paths:
            raise InputError(f"{source}: no {wanted[paths.index(None)]} is there. Give the folder that holds it.")
        _reduce(name, () if dry_run else filter(None, paths[::-1]), str(source.absolute()), console)
    else:
        server = mirror or (ZENODO if name == "quaia" else tracer_files.GLADE_SERVER)
        with connect(server) as client:
            zenodo = Zenodo(client, console.print)
            if name == "quaia":
                listed = zenodo.listing(tracer_files.QUAIA_RECORD)
            else:
                listed = {wanted[0]: zenodo.describe(tracer_files.GLADE_PATH)}
            if absent := [file for file in wanted if file not in listed]:
                raise InputError(f"{absent[0]}: no such file in Zenodo record {tracer_files.QUAIA_RECORD}.")
            _reduce(name, fetched([listed[file] for file in wanted[::-1]], zenodo, dry_run, console), server, console)


def _reduce(name: str, paths: Iterable[Path], origin: str, console: Console) -> None:
    """The catalogue comes last, so that it is in the cache only once its selection function is."""
    reduced, notes = tracer_files.reduced_path(name), list[str]()
    for path in paths:
        make_folder(reduced.parent)
        if path.name == tracer_files.QUAIA_SELECTION:
            read_map(path, {}, {}, [])  # refuses a damaged one
            write_bytes(reduced.with_name(path.name), path.read_bytes())
        else:
            catalog = read_catalog(path, notes)
            write_catalog(reduced, catalog, {"origin": origin, "time": datetime.now(UTC).isoformat()})
            console.print("\n".join([*notes, f"{name}: {len(catalog):,} objects"]))
