"""Get a public release, one file at a time, and keep only what a fit needs."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import httpx
from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from gwcensus import __version__
from gwcensus.data.releases import cache
from gwcensus.data.releases.lists import ReleaseFile, check_release
from gwcensus.data.releases.zenodo import ZENODO, RemoteFile, Zenodo, md5_of
from gwcensus.runtime.errors import InputError, StorageError
from gwcensus.runtime.files import locked
from gwcensus.runtime.signals import interruptible

Say = Callable[[str], None]


def download(
    release: str,
    *,
    source: str | Path | None = None,
    mirror: str | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> Path:
    """Fill the cache with gwtc-3, gwtc-4 or gwtc-5, and return its folder.

    `source` is a folder that holds the release's files already; they are only read.
    `dry_run` states the size and stops.
    """
    release, folder, mirror = check_release(release), cache.cache_folder(), mirror or ZENODO
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False, soft_wrap=True)
    with interruptible(), locked(folder, "another download is running there. Wait for it"):
        wanted = cache.release_files(release)
        held = cache.located(wanted)
        missing = [file for file in wanted if file not in held]
        console.print(f"{release}: {len(held)} of {len(wanted)} files are in {folder}")
        if missing and source is not None:
            _reduce_local(missing, Path(source).expanduser(), dry_run, console.print)
        elif missing:
            with httpx.Client(base_url=mirror, follow_redirects=True, timeout=60) as client:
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
    total, largest = sum(entry.size for entry in remote.values()), max(entry.size for entry in remote.values())
    console.print(
        f"To download: {len(remote)} files, {decimal(total)}. One is held at a time, of up to {decimal(largest)}."
    )
    if dry_run:
        return
    incoming = cache.cache_folder() / "incoming"
    incoming.mkdir(exist_ok=True)
    if shutil.disk_usage(incoming).free + sum(path.stat().st_size for path in incoming.iterdir()) < largest:
        raise StorageError(
            f"{incoming}: no room for a file of {decimal(largest)}. Free some space, or set GWCENSUS_CACHE."
        )
    columns = bars.BarColumn(), bars.DownloadColumn(), bars.TransferSpeedColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, done = bar.add_task("", total=total), 0

        def arrived(size: int) -> None:
            bar.update(task, completed=done + size)

        for index, (file, entry) in enumerate(remote.items(), 1):
            zenodo.fetch(entry, incoming / entry.name, arrived)
            _store(file, incoming / entry.name, {"server": mirror, "record": entry.record}, entry.md5, console.print)
            (incoming / entry.name).unlink()
            done += entry.size
            console.print(f"{index}/{len(remote)} {entry.name}")
