"""Every reader understands the field's names, says what it left and assumed, and names a format that it cannot read."""

import bz2
import gzip
import pickle
import re
import tarfile

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import gwcensus
from gwcensus.config.files import load_config
from gwcensus.data.hdf5 import write_columns
from gwcensus.data.localizations import read_localizations, read_membership
from gwcensus.data.posterior_files import event_from_table, read_posterior_file
from gwcensus.data.posterior_options import PosteriorOptions, Stated
from gwcensus.data.priors import RecordedPriors
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.masses import chirp_mass, symmetric_mass_ratio

EUCLIDEAN = PosteriorOptions(general=Stated(distance_prior="euclidean"))
GRID = {"mass_1": {"edges": [5, 100]}}


@pytest.fixture(scope="module")
def table(real):
    """One event, under many of Bilby's names."""
    t = pd.DataFrame(real[0]["GW150914_095045"])[:200]
    m, q = t.pop("mass_1"), t["mass_ratio"]
    masses = {"mass_1": m, "mass_2": m * q, "chirp_mass": chirp_mass(m, q), "total_mass": m * (1 + q)}
    t = t.assign(
        **{f"{name}_source": values for name, values in masses.items()}, symmetric_mass_ratio=symmetric_mass_ratio(q)
    )
    for body in "12":
        t[f"tilt_{body}"], t[f"chi_{body}"] = np.arccos(t[f"cos_tilt_{body}"]), t[f"a_{body}"] * t[f"cos_tilt_{body}"]
    t["chi_eff"] = (t["chi_1"] + q * t["chi_2"]) / (1 + q)
    return t.assign(luminosity_distance=1e3 * named_cosmology().luminosity_distance(t["redshift"]), mass_1=m)


@pytest.mark.parametrize(
    "names",
    [
        "mass_1_source mass_2_source a_1 a_2 tilt_1 tilt_2",
        "chirp_mass_source mass_ratio a_1 a_2 cos_tilt_1 cos_tilt_2",
        "total_mass_source symmetric_mass_ratio chi_1 chi_2",
        "chirp_mass_source total_mass_source a_1 a_2 chi_1 chi_2",
        "mass_2_source mass_ratio chi_1 chi_2",
    ],
)
def test_every_reader_understands_bilbys_names(table, names):
    given = table[[*names.split(), "redshift"]].assign(log_likelihood=1.0)
    options = PosteriorOptions(general=Stated(distance_prior="euclidean", spin_prior="isotropic"))
    event, (channel,) = event_from_table("a", given, options), gwcensus.read_channels(given).values()
    for found in (event.load(), channel.sources):
        for name in ("mass_1", "mass_ratio", "chi_eff"):
            assert_allclose(getattr(found, name), table[name], rtol=1e-5, atol=1e-6)
    localized = gwcensus.localize(binaries=given)
    assert_allclose(localized["true_mass_2_detector"], table["mass_2_source"] * (1 + table["redshift"]), rtol=1e-5)
    assert_allclose(localized["true_spin_2z"], table["chi_2"], atol=1e-9)
    for notes in (event.notes, channel.notes, localized.attrs["notes"]):
        assert re.search(r"Columns not used: (a_1, a_2, )?log_likelihood\.$", notes[0])


def test_localize_takes_bilbys_angles_and_names_what_it_draws(table):
    given = table[["mass_1_source", "mass_ratio", "luminosity_distance", "a_1"]]
    found = gwcensus.localize(binaries=given.assign(theta_jn=2.5, geocent_time=1126259462.4))
    assert_allclose(found[["true_iota", "true_gmst"]].iloc[0], [2.5, 2.4565], atol=2e-4)  # LAL's for GW150914
    (note,) = found.attrs["notes"]
    assert all(words in note for words in ("ra, psi, dec are drawn", "cos_tilt_1 is drawn", "spin_2z is 0", "theta_jn"))


def test_a_redshift_that_contradicts_the_distance_is_refused(table):
    wrong = table[["mass_1_source", "mass_ratio", "luminosity_distance"]].assign(redshift=2 * table["redshift"])
    for read in (lambda: gwcensus.localize(binaries=wrong), lambda: event_from_table("a", wrong, EUCLIDEAN)):
        with pytest.raises(gwcensus.InputError, match="means a distance of"):
            read()


def test_a_capital_z_is_never_a_simulations_redshift(table):
    masses = table[["mass_1_source", "mass_ratio"]]
    both = masses.assign(Z=0.001, z=np.linspace(0.01, 2, 200))
    assert_allclose(gwcensus.localize(binaries=both)["true_redshift"], both["z"])
    assert len(gwcensus.read_channels(both)["table"].weight) == 100
    with pytest.raises(gwcensus.InputError, match="metallicity"):
        gwcensus.localize(binaries=masses.assign(Z=0.001))
    with pytest.raises(gwcensus.InputError, match="redshift=Z"):
        gwcensus.read_channels(masses.assign(Z=both["z"]))
    assert len(gwcensus.read_channels(masses.assign(Z=both["z"]), columns={"redshift": "Z"})["table"].weight) == 100
    # Posterior samples have no metallicity.
    assert_allclose(
        event_from_table("a", masses.assign(Z=table["redshift"]), EUCLIDEAN).load().redshift, table["redshift"]
    )


@pytest.mark.parametrize(
    ("cell", "words"), [("gw150914 ", None), ("", "blank at index 7"), ("GW150941", "Did you mean 'GW150914'")]
)
def test_a_stray_event_name_makes_no_new_event(table, tmp_path, cell, words):
    rows = table[["mass_1", "mass_ratio", "redshift", "prior"]].assign(event=["GW150914"] * 120 + ["other"] * 80)
    rows.loc[7, "event"] = cell
    rows.to_csv(path := tmp_path / "a.csv", index=False)
    if words:
        with pytest.raises(gwcensus.InputError, match=words):
            read_posterior_file(path, "a", EUCLIDEAN)
    else:
        events = read_posterior_file(path, "a", EUCLIDEAN)
        assert [(event.name, len(event.load())) for event in events] == [("GW150914", 120), ("other", 80)]
        assert_allclose(events[0].load().mass_1, table["mass_1"][:120])


def test_several_events_are_never_taken_for_one(table, tmp_path):
    rows, names = table[["mass_1", "mass_ratio", "redshift", "prior"]], ["GW150914"] * 120 + ["GW151012"] * 80
    write_columns(tmp_path / "a.h5", {**rows, "event_id": names})
    assert [len(event.load()) for event in read_posterior_file(tmp_path / "a.h5", "a", EUCLIDEAN)] == [120, 80]
    for column in ("name", "source", "event"):
        with pytest.raises(gwcensus.InputError, match=f"'{column}' names 2 events"):
            event_from_table("a", rows.assign(**{column: names}), EUCLIDEAN)


@pytest.mark.parametrize("masses", ["mass_1_source mass_2_source", "chirp_mass_source mass_ratio"])
def test_tilts_are_drawn_for_a_channel_only_when_asked(table, masses):
    given = table[[*masses.split(), "a_1", "a_2"]]
    with pytest.raises(gwcensus.InputError, match="--isotropic-tilts"):
        gwcensus.read_channels(given)
    (channel,) = gwcensus.read_channels(given, isotropic_tilts=True).values()
    assert_allclose(channel.sources.mass_1[:200], table["mass_1"])
    assert "tilts are drawn at random" in channel.notes[0]


def test_other_columns_of_names_are_read_alike(table):
    variants = gwcensus.read_channels(table[["mass_1", "mass_ratio"]].assign(kind=["GC"] * 199 + ["gc"]), by="kind")
    assert list(variants) == ["kind GC"]
    with pytest.raises(gwcensus.InputError, match="event is blank"):
        read_localizations({"event": ["a", None], "ra_deg": [30, 40], "dec_deg": [1, 2], "sigma_deg": [1, 1]})


def test_aligned_spins_count_once_their_prior_is_named(table, real):
    given = table[["mass_1_source", "mass_ratio", "redshift", "chi_1", "chi_2"]]

    def inspect(grid, **data):
        settings = {"grid": grid, "data": {"distance_prior": "euclidean", **data}}
        return gwcensus.inspect(settings, events=[given], injections=real[1])

    with_spin = GRID | {"chi_eff": {"edges": [-1, 0, 1]}}
    assert "Events: Columns not used: chi_1, chi_2." in inspect(GRID)["reading"]
    with pytest.raises(gwcensus.InputError, match=r"set data\.spin_prior"):
        inspect(with_spin)
    assert inspect(with_spin, spin_prior="isotropic")["events"] == 1
    # Draws from a flat prior, weighted to isotropic spins, have the isotropic variance of 1/9.
    rng = np.random.default_rng(0)
    flat = {"mass_1_source": np.full(50_000, 30), "mass_ratio": np.ones(50_000), "redshift": np.full(50_000, 0.2)}
    flat |= {"spin_1z": rng.uniform(-1, 1, 50_000), "spin_2z": rng.uniform(-1, 1, 50_000)}
    found = event_from_table(
        "a", flat, PosteriorOptions(general=Stated(distance_prior="euclidean", spin_prior="uniform-aligned"))
    ).load()
    assert np.average(found.chi_eff**2, weights=1 / found.prior) == pytest.approx(1 / 18, rel=0.03)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a_1", "Uniform(minimum=0, maximum=0.99, name='a_1')", "isotropic"),
        ("tilt_1", "Sine(minimum=0, maximum=np.pi, name='tilt_1')", "isotropic"),
        (
            "chi_1",
            "AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.99), z_prior=Uniform(minimum=-1, maximum=1))",
            "isotropic",
        ),
        ("chi_2", "Uniform(-0.99, 0.99)", "uniform-aligned"),
        ("a_1", "Uniform(0, 0.05)", None),
        ("a_2", "Uniform(minimum=0, maximum=np.float64(5e-02))", None),
        ("a_2", "Uniform({'minimum': 0.3, 'maximum': 0.99})", None),
        ("tilt_2", "Sine(minimum=0, maximum=1.57)", None),
        ("cos_tilt_1", "Uniform(minimum=0, maximum=1)", None),
        ("chi_1", "AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.05))", None),
        ("chi_eff", "Constraint(minimum=-0.2, maximum=0.2)", None),
    ],
)
def test_a_recorded_spin_prior_must_cover_every_spin(name, text, expected):
    if expected:
        assert RecordedPriors({name: text}, "").spins() == expected
    else:
        with pytest.raises(gwcensus.InputError, match="runs only from"):
            RecordedPriors({name: text}, "").spins()


def test_a_pycbc_posterior_has_its_own_prior_and_order(table, tmp_path):
    swapped, path = np.arange(200) % 2 == 1, tmp_path / "a.hdf"
    columns = {"redshift": table["redshift"], "distance": table["luminosity_distance"]}
    for pattern, ours in (("srcmass#", "mass_#_source"), ("spin#_a", "a_#"), ("spin#_polar", "tilt_#")):
        for body, other in ("12", "21"):
            values = np.where(swapped, table[ours.replace("#", other)], table[ours.replace("#", body)])
            columns[pattern.replace("#", body)] = values
    columns["q"] = columns["srcmass1"] / columns["srcmass2"]
    write_columns(path, {f"samples/{name}": values for name, values in columns.items()})

    def read(filetype, sampled, **stated):
        with h5py.File(path, "r+") as file:
            file.attrs.update(filetype=filetype, variable_params=sampled)
        return read_posterior_file(path, "a", PosteriorOptions(general=Stated(**stated)))[0].load()

    found = read("posterior_file", ["srcmass1", "srcmass2", "comoving_volume"])
    assert_allclose([found.mass_1, found.chi_eff], [table["mass_1"], table["chi_eff"]], rtol=1e-5, atol=1e-6)
    assert_allclose(found.prior, found.mass_1 * named_cosmology().comoving_volume_slope(found.redshift), rtol=1e-6)
    with pytest.raises(gwcensus.InputError, match=r"Set data\.mass_prior"):
        read("posterior_file", ["srcmchirp", "q", "comoving_volume"])
    assert_allclose(read("posterior_file", ["q", "comoving_volume"], mass_prior="source-components").prior, found.prior)
    with pytest.raises(gwcensus.InputError, match="pycbc_inference_extract_samples"):
        read("dynesty_file", ["q"])


def write_pandas_tables(path):
    with h5py.File(path, "w") as file:
        for key in ("bcm", "bpp"):
            file.create_group(key).attrs["pandas_type"] = np.bytes_("frame_table")


def write_npz(path):
    with path.open("wb") as stream:
        np.savez(stream, mass_1=np.ones(3))


BY_EVENT = xr.Dataset({"GW150914": (("param", "sample"), np.ones((2, 300)))})
CSV = b"mass_1,mass_ratio,redshift\n30,0.5,0.2\n"


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.h5", lambda path: BY_EVENT.to_netcdf(path, engine="scipy"), "NetCDF"),
        ("a.nc", lambda path: BY_EVENT.to_netcdf(path, engine="scipy"), "NetCDF"),
        ("a.h5", lambda path: BY_EVENT.to_netcdf(path, engine="h5netcdf"), "NetCDF"),
        ("a.nc", lambda path: BY_EVENT.to_netcdf(path, engine="h5netcdf"), "NetCDF"),
        (
            "a.tar",
            lambda path: path.write_bytes(tarfile.TarInfo("a.csv").tobuf(tarfile.USTAR_FORMAT) + CSV),
            "a tar file",
        ),
        ("a.dat", lambda path: write_columns(path, {"mass_1": [1.0]}), "an HDF5 file"),
        ("a.h5", write_pandas_tables, "the tables bcm, bpp"),
        ("a.npz", write_npz, ".npz file"),
        ("a.csv", lambda path: path.write_bytes(pickle.dumps([1.5] * 9)), "pickle"),
        ("a.csv.bz2", lambda path: path.write_bytes(bz2.compress(CSV)), "bzip2"),
        ("a.h5", lambda path: path.write_bytes(gzip.compress(CSV)), "gzip"),
        ("a.h5", lambda path: path.write_bytes(CSV), "a text file"),
        ("a.csv", lambda path: path.write_bytes(CSV.decode().encode("utf-16")), "UTF-16"),
        ("a.csv", lambda path: pd.DataFrame({"mass_1": [1.5]}).to_parquet(path), "Parquet"),
        ("a.xml", lambda path: path.write_text("<?xml version='1.0'?>\n<LIGO_LW>"), "LIGO_LW"),
        ("a.h5", lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, write, words):
    write(path := tmp_path / name)
    data = load_config().data.model_dump(exclude_defaults=True)
    readers = [lambda key=key: gwcensus.inspect({"grid": GRID, "data": data | {key: path}}) for key in data]
    for read in (*readers, lambda: gwcensus.read_channels(path), lambda: gwcensus.localize(binaries=path)):
        with pytest.raises(gwcensus.InputError) as refused:
            read()
        assert (
            words in str(refused.value)
            and "damaged" not in str(refused.value)
            and "not UTF-8" not in str(refused.value)
        )


def test_renaming_a_misnamed_file_mends_it(table, tmp_path):
    table[["mass_1", "mass_ratio"]].to_parquet(tmp_path / "a.csv")
    with pytest.raises(gwcensus.InputError, match=r"ends in \.parquet"):
        gwcensus.read_channels(tmp_path / "a.csv")
    assert len(gwcensus.read_channels((tmp_path / "a.csv").rename(tmp_path / "a.parquet"))["a"].weight) == 200


def test_a_membership_column_is_found_by_its_exact_name_first(tmp_path):
    (tmp_path / "a.csv").write_text("event,light,Light\na,0.1,0.9\n")
    assert [read_membership(tmp_path / "a.csv", name, ["a"])[1].item() for name in ("light", "Light")] == [0.1, 0.9]
