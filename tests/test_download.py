"""Downloads, against a local server that misbehaves on request."""

import hashlib
import json
import threading
import types
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import healpy as hp
import numpy as np
import official_layouts as official
import pytest
from astropy.table import Table
from helpers import assert_same_inputs, binned, glade_text, invoke

import gwcensus
from gwcensus.config.files import load_config, to_toml
from gwcensus.config.hosts import TracerConfig
from gwcensus.config.presets import preset_names
from gwcensus.data.releases import cache, lists, zenodo
from gwcensus.workflows.tracers import read_tracer

EVENTS = {
    "GW150914_095045": "GWTC-2.1",
    "GW170104_101158": "GWTC-2.1",
    "GW190412_053044": "GWTC-2.1",
    "GW200129_065458": "GWTC-3",
}
INJECTIONS = "mixture-semi_o1_o2-real_o3-cartesian_spins_20250503134659UTC.hdf"
FIRST, SECOND, *_ = (official.release_file_name(*item) for item in EVENTS.items())


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GWCENSUS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def release(real, tmp_path, monkeypatch):
    """A folder with a GWTC-3 of four events."""
    files = [file for file in lists.event_files("gwtc-3") if file.name in EVENTS]
    monkeypatch.setattr(lists, "event_files", lambda release: files)
    (folder := tmp_path / "release").mkdir()
    for (name, catalog), table in zip(EVENTS.items(), real[0].values(), strict=False):
        labelled = {"C01:IMRPhenomXPHM": real[0]["GW200316_215756"], "C01:Mixed": table}
        official.write_pesummary(folder / official.release_file_name(name, catalog), labelled, width=60)
    official.write_injections(folder / INJECTIONS, real[1], "C", width=35)
    return folder


@pytest.fixture
def server(release, monkeypatch):
    """`faults` lists, by file, what to do to each request in turn."""
    state = types.SimpleNamespace(faults={}, requests=[], waits=[], most_held=0, agents=set())
    monkeypatch.setattr(zenodo, "time", types.SimpleNamespace(time=lambda: sum(state.waits), sleep=state.waits.append))

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body=b"", length=None, **headers):
            self.send_response(status)
            for name, value in {"Content-Length": length or len(body), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            name = unquote(self.path.split("/")[-2]) if self.path.endswith("/content") else "listing"
            name = "GLADE+.txt" if self.path.endswith("GLADE+.txt") else name
            state.requests.append((name, self.headers["Range"]))
            state.agents.add(self.headers["User-Agent"])
            state.most_held = max(state.most_held, len(list(cache.cache_folder().glob("incoming/*"))))
            fault = (state.faults.get(name) or [None]).pop(0)
            if isinstance(fault, int):
                return self.answer(fault, **({"Retry_After": 17} if fault == 429 else {}))
            if fault == "redirect":
                return self.answer(302, Location=f"/moved{self.path}")
            if name == "listing":
                digests = {p: hashlib.md5(p.read_bytes()).hexdigest() for p in release.iterdir()}
                files = [{"key": p.name, "size": p.stat().st_size, "checksum": f"md5:{d}"} for p, d in digests.items()]
                return self.answer(200, json.dumps({"files": files}).encode())
            content = (release / name).read_bytes()
            start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and fault != "ignore range" else 0
            body = content[start:-1] + b"?" if fault == "corrupt" else content[start:]
            headers = {"Content_Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
            self.answer(206 if start else 200, body[:100_000] if fault == "truncate" else body, len(body), **headers)

        def do_HEAD(self):
            self.answer(200, length=(release / self.path.split("/")[-1]).stat().st_size)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.download = lambda *more, name="gwtc-3": invoke(
            "download", name, "--mirror", f"http://127.0.0.1:{http.server_port}", *more
        )
        yield state
        http.shutdown()


def assert_cache_equals(release):
    grid = load_config().grid
    direct = binned({"data": {"events": release, "injections": release / INJECTIONS}, "grid": grid})
    cached = binned({"data": {"release": "gwtc-3"}, "grid": grid})
    assert_same_inputs(cached, direct)
    assert (cached.digest, cached.events.priors) == (direct.digest, direct.events.priors)


def test_we_name_ourselves_and_a_refusal_points_to_a_way_that_works(release, server):
    server.faults = {"listing": [403]}
    refused = server.download()
    assert refused.exit_code == 1 and "403" in refused.stderr and "--from" in refused.stderr
    assert server.agents == {f"gwcensus/{gwcensus.__version__}"}
    assert invoke("download", "gwtc-3", "--from", release).exit_code == 0


def test_a_download_survives_every_fault_and_keeps_only_what_is_needed(release, server):
    server.faults = {
        "listing": [503],
        FIRST: [429, "redirect", "truncate", "truncate"],
        SECOND: ["corrupt", "truncate", "ignore range"],
    }
    run = server.download()
    assert run.exit_code == 0, run.stderr
    assert run.stderr.index("To download: 5 files") < run.stderr.index("1/5")
    assert 17 in server.waits
    assert [span for name, span in server.requests if name == FIRST][-2:] == ["bytes=100000-", "bytes=200000-"]
    assert server.most_held == 1
    assert not list(cache.cache_folder().glob("incoming/*"))
    assert (cache.cache_folder() / FIRST).stat().st_size < (release / FIRST).stat().st_size / 10
    origin = cache.provenance(cache.cache_folder() / FIRST)
    assert (origin["record"], origin["md5"]) == (6513631, hashlib.md5((release / FIRST).read_bytes()).hexdigest())
    assert "not its checksum" in run.stderr  # these injections are not the public ones
    assert_cache_equals(release)
    server.requests.clear()
    assert (server.download().exit_code, server.requests) == (0, [])


@pytest.mark.parametrize(
    ("faults", "status", "words"),
    [(["corrupt"] * 2, 2, "wrong checksum"), (["truncate", *[503] * 8], 1, "HTTP status 503"), ([404], 1, "404")],
)
def test_a_failed_download_names_the_file_loses_nothing_and_resumes(release, server, faults, status, words):
    server.faults = {SECOND: list(faults)}
    run = server.download()
    assert run.exit_code == status
    assert SECOND in run.stderr.splitlines()[-1]
    assert words in run.stderr.splitlines()[-1]
    server.requests.clear()
    assert server.download().exit_code == 0
    assert FIRST not in dict(server.requests)
    assert dict(server.requests)[SECOND] == ("bytes=100000-" if "truncate" in faults else None)
    assert_cache_equals(release)


def test_a_dry_run_only_states_the_size(server):
    assert "To download: 5 files" in server.download("--dry-run").stderr
    assert {name for name, _ in server.requests} == {"listing"}


def test_files_on_disk_are_reduced_in_parts_and_left_untouched(release, tmp_path):
    before = {path.name: path.read_bytes() for path in release.iterdir()}
    (tmp_path / "other/deeper").mkdir(parents=True)
    moved = (release / SECOND).rename(tmp_path / "other/deeper" / SECOND)
    run = invoke("download", "gwtc-3", "--from", release)
    assert run.exit_code == 2
    assert "no file for GW170104_101158 (1 in all)" in run.stderr
    moved.write_bytes(before[SECOND][:5000])
    assert f"{SECOND}: damaged" in invoke("download", "gwtc-3", "--from", tmp_path / "other").stderr
    moved.write_bytes(before[SECOND])
    assert invoke("download", "gwtc-3", "--from", tmp_path / "other").exit_code == 0
    moved.rename(release / SECOND)
    assert {path.name: path.read_bytes() for path in release.iterdir()} == before
    assert_cache_equals(release)
    strict = gwcensus.inspect({"data": {"release": "gwtc-3", "far_threshold": 0.25}, "grid": load_config().grid})
    assert "was cut at a false-alarm rate of 1" in strict["problems"][0]


def test_a_preset_without_its_data_says_how_to_get_them(tmp_path):
    run = invoke("fit", "gwtc-5-4d", "--out", tmp_path / "run")
    assert run.exit_code == 2
    assert "`gwcensus download gwtc-5`" in run.stderr


def test_the_lists_are_the_papers():
    names = {release: {file.name for file in lists.event_files(release)} for release in lists.RELEASES}
    assert [len(own) for own in names.values()] == [69, 153, 259]
    assert names["gwtc-3"] < names["gwtc-4"] < names["gwtc-5"]
    assert not names["gwtc-5"] & lists.excluded_events().keys()
    o4a = {
        release: next(f for f in lists.event_files(release) if f.name == "GW230601_224134")
        for release in ("gwtc-4", "gwtc-5")
    }
    files = [official.release_file_name("GW230601_224134", catalog) for catalog in ("GWTC-4.0", "GWTC-4.1")]
    assert [file.pick(files) for file in o4a.values()] == files


def test_presets_carry_each_papers_grid_and_choices(tmp_path):
    from gwcensus.population.grid import Grid

    configs = {name: load_config(name) for name in preset_names()}
    assert {
        name: (Grid.from_config(c.grid).shape, c.model.kappa, c.model.min_secondary_mass) for name, c in configs.items()
    } == {
        "calibration-3d": ((8, 4, 6), 2.7, 3),
        "calibration-4d": ((8, 4, 6, 4), 2.7, 3),
        "gwtc-3-example": ((20, 9, 19, 14), 2.7, 3),
        "gwtc-4-3d": ((22, 9, 15), 2.7, 5),
        "gwtc-4-3d-uneven": ((19, 9, 15), 2.7, 5),
        "gwtc-5-4d": ((24, 9, 19, 14), 2.7, 3),
        "gwtc-5-4d-gppop": ((26, 9, 25, 14), 2.7, 3),
        "gwtc-5-4d-redshift": ((24, 9, 19, 8), 2.7, 3),
        "gwtc-5-5d": ((24, 9, 19, 14, 8), 2.7, 3),
        "gwtc-5-4d-x": ((24, 9, 19, 14), 1.9, 3),
        "gwtc-5-4d-y": ((24, 9, 19, 14), 3.9, 3),
        "gwtc-5-4d-z": ((24, 9, 14, 10), 2.7, 3),
    }
    three, four = (load_config(name, as_published=True) for name in ("gwtc-4-3d", "gwtc-5-4d"))
    assert (three.model.selection, three.model.penalty, three.prior.mean_scale, three.model.min_secondary_mass) == (
        "raw",
        "n_eff",
        1,
        5,
    )
    assert (four.model.selection, four.model.penalty, four.prior.mean_scale) == ("raw", "event-variance", 10)
    assert (four.model.cosmology, four.model.penalty_exponent) == ("Planck15", 2 * 75)
    (tmp_path / "a.toml").write_text(to_toml(three))
    assert load_config(tmp_path / "a.toml").model_dump() == three.model_dump()
    assert "needs a paper" in invoke("inspect", "--as-published").stderr


def test_tracers_are_fetched_resumed_and_reduced(release, server):
    (release / "GLADE+.txt").write_text(glade_text("GQG") * 1000)
    Table({"ra": [10.0, 200], "dec": [5.0, -40], "redshift_quaia": [0.5, 2]}).write(release / "quaia_G20.5.fits")
    hp.write_map(release / "selection_function_NSIDE64_G20.5.fits", np.full(48, 0.9))
    server.faults["GLADE+.txt"] = ["truncate", 503]
    assert [server.download(name=name).exit_code for name in ("GLADE+", "quaia")] == [0, 0]
    assert server.requests[2] == ("GLADE+.txt", "bytes=100000-") and not list(cache.cache_folder().glob("incoming/*"))
    quaia = read_tracer("a", TracerConfig(catalog="quaia", redshift=(0, 1.5)), [])
    assert len(quaia.objects) == 1 and quaia.selection.values[0] == 0.9
    fetched = read_tracer("a", TracerConfig(catalog="glade+"), []).objects
    (cache.cache_folder() / "tracers/glade+.h5").unlink()
    assert invoke("download", "glade+", "--from", release).exit_code == 0
    assert len(fetched) == 2000
    np.testing.assert_array_equal(read_tracer("a", TracerConfig(catalog="glade+"), []).objects.cells, fetched.cells)
