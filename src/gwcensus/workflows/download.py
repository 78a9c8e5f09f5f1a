"""Get a public release, one file at a time, and keep only what a fit needs."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from gwcensus import __version__
from gwcensus.data.catalogs import DOWNLOADS
from gwcensus.data.releases import cache
from gwcensus.data.releases.lists import ReleaseFile, check_release
from gwcensus.data.releases.zenodo import ZENODO, RemoteFile, Zenodo, connect, md5_of
from gwcensus.runtime.errors import InputError
from gwcensus.runtime.files import locked, remove_partial_files, user_path
from gwcensus.runtime.signals import interruptible
from gwcensus.workflows.download_tracers import download_tracer
from gwcensus.workflows.fetching import fetched

Say = Callable[[str], None]


def download(
    release: str,
    *,
    source: str | Path | None = None,
    mirror: str | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> Path:
    """Fill the cache with gwtc-3, gwtc-4, gwtc-5, quaia or glade+, and return its folder.

    `source` is a folder that holds the release's files already; they are only read.
    `dry_run` states the size and stops.
    """
    release, folder = check_release(release, *DOWNLOADS), cache.cache_folder()
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False, soft_wrap=True)
    with (
        interruptible(),
        locked(folder / ".download.lock", f"{folder}: another download is running there. Wait for it."),
    ):
        remove_partial_files(folder)
        if release in DOWNLOADS:
            download_tracer(release, None if source is None else user_path(source), mirror, dry_run, console)
            return folder
        wanted, mirror = cache.release_files(release), mirror or ZENODO
        held = cache.located(wanted)
        missing = [file for file in wanted if file not in held]
        console.print(f"{release}: {len(held)} of {len(wanted)} files are in {folder}")
        if missing and source is not None:
            _reduce_local(missing, user_path(source), dry_run, console.print)
        elif missing:
            with connect(mirror) as client:
                _fetch(missing, Zenodo(client, console.print), mirror, dry_run, console)
    return folder


def _store(file: ReleaseFile, path: Path, origin: dict[str, object], md5: str | None, say: Say) -> None:
    origin |= {"bytes": path.stat().st_size, "md5": md5, "gwcensus": __version__, "time": datetime.now(UTC).isoformat()}
    if file.public_md5 and "cartesian" in path.name and md5 != file.public_md5:
        origin["differs_from_public_md5"] = file.public_md5
        say(f"Note: {path.name} has the public file's name but not its checksum. It is used as it is.")
    cache.store(file, path, origin)


def _reduce_local(missing: list[ReleaseFile], source: Path, dry_run: bool, say: Say) -> None:
    if not source.is_dir():
        raise InputError(f"{source}: no such folder. Give the folder that holds the release's files.")
    names = [str(path) for path in source.rglob("*.h*")]
    found = {file: Path(name) for file in missing if (name := file.pick(names))}
    say(f"Reducing {len(found)} files, {decimal(sum(path.stat().st_size for path in found.values()))} in all")
    for index, (file, path) in enumerate({} if dry_run else found.items(), 1):
        _store(file, path, {"path": str(path.absolute())}, md5_of(path) if file.public_md5 else None, say)
        say(f"{index}/{len(found)} {path.name}")
    if absent := [file.name for file in missing if file not in found]:
        raise InputError(
            f"{source}: no file for {', '.join(absent[:3])} ({len(absent)} in all). The rest are kept. Give another "
            "folder with --from, or run without it to download what is missing."
        )


def _fetch(missing: list[ReleaseFile], zenodo: Zenodo, mirror: str, dry_run: bool, console: Console) -> None:
    listings = {record: zenodo.listing(record) for record in sorted({r for file in missing for r in file.records})}
    remote: dict[ReleaseFile, RemoteFile] = {}
    for file in missing:
        listed = {name: entry for record in file.records for name, entry in listings[record].items()}
        if (name := file.pick(listed)) is None or Path(name).name != name:
            raise InputError(f"{file.name}: no file for it in Zenodo record {' or '.join(map(str, file.records))}.")
        remote[file] = listed[name]
    paths = fetched(list(remote.values()), zenodo, dry_run, console)
    for path, (file, entry) in zip(paths, remote.items(), strict=False):
        _store(file, path, {"server": mirror, "record": entry.record}, entry.md5, console.print)
