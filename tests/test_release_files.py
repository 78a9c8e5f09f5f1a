"""The real GWTC-3 rows, rewritten into each official layout, and the traps of those layouts."""

import json
import pickle
from contextlib import nullcontext

import h5py
import numpy as np
import official_layouts as official
import pandas as pd
import pytest
from helpers import assert_same_inputs, binned, grid_of, invoke, write_config

import gwcensus
from gwcensus.config.files import load_config

NOCOSMO, COSMO = (f"IGWN-GWTC2p1-v2-{{}}_PEDataRelease_mixed_{kind}.h5" for kind in ("nocosmo", "cosmo"))
O4 = "IGWN-GWTC4p0-38214bd95_724-{}-combined_PEDataRelease.hdf5"
GRID = {"mass_1": {"log": [5, 100], "bins": 8}, **grid_of("mass_ratio chi_eff chi_p")}
FIRST = "GW150914_095045"


def with_prior(tables, kind):
    return {name: table | {"prior": official.sampling_prior(table, kind)} for name, table in tables.items()}


def load(real, data, **model):
    """One side comes from `data`, and the other from memory."""
    events, injections = real
    sides = {"events": None if "events" in data else events, "injections": None if "injections" in data else injections}
    return binned({"data": data, "grid": GRID, "model": model}, **sides)


def write_bilby(path, table, priors=None):
    priors = priors or {
        "luminosity_distance": ("PowerLaw", {"alpha": 2}),
        "chirp_mass": ("UniformInComponentsChirpMass", {}),
        "mass_ratio": ("UniformInComponentsMassRatio", {}),
        "mass_1": ("Constraint", {}),
        "tilt_1": ("Sine", {}),
    }
    priors = {name: {"__prior__": True, "__name__": kind, "kwargs": kwargs} for name, (kind, kwargs) in priors.items()}
    columns = official.measured_columns(table)
    if path.suffix == ".json":
        content = {name: values.tolist() for name, values in columns.items()}
        path.write_text(json.dumps({"priors": priors, "posterior": {"__dataframe__": True, "content": content}}))
        return
    with h5py.File(path, "w") as file:
        file["priors"] = json.dumps(priors)
        for name, values in columns.items():
            file[f"posterior/{name}"] = values


def write_older_pesummary(path, table):
    columns = official.measured_columns(table)
    with h5py.File(path, "w") as file:
        file["posterior_samples/PrecessingSpin/parameter_names"] = np.array(list(columns), "S")
        file["posterior_samples/PrecessingSpin/samples"] = np.transpose(list(columns.values()))


def frame(table):
    return pd.DataFrame(official.measured_columns(table))


def write_compound(path, table):
    with h5py.File(path, "w") as file:
        file["posterior_samples"] = official.records(official.measured_columns(table))


LAYOUTS = {
    "GWTC-1": ("{}_GWTC-1.hdf5", official.write_gwtc1, "euclidean", {}),
    "nocosmo": (NOCOSMO, lambda p, t: official.write_pesummary(p, {"C01:Mixed": t}), "euclidean", {}),
    # Its record of the prior says Euclidean, wrongly.
    "cosmo": (COSMO, lambda p, t: official.write_pesummary(p, {"C01:IMRPhenomXPHM": t}), "source-frame", {}),
    "O4": (O4, lambda p, t: official.write_pesummary(p, {"C00:Mixed": t}), "source-frame", {}),
    "O4, renamed": (
        "{}.h5",
        lambda p, t: official.write_pesummary(p, {"C00:NRSur7dq4": t}, official.SOURCE_FRAME),
        "source-frame",
        {},
    ),
    "older PESummary": ("{}.h5", write_older_pesummary, "euclidean", {"distance_prior": "euclidean"}),
    "Bilby JSON": ("{}_result.json", write_bilby, "euclidean", {}),
    "Bilby HDF5": ("{}_result.hdf5", write_bilby, "euclidean", {}),
    "CSV": ("{}.csv", lambda p, t: pd.DataFrame(t).to_csv(p, index=False), "euclidean", {}),
    "TSV": ("{}.tsv", lambda p, t: frame(t).to_csv(p, sep="\t"), "source-frame", {"distance_prior": "source-frame"}),
    "whitespace": (
        "{}.dat",
        lambda p, t: np.savetxt(p, frame(t), header="  ".join(frame(t))),
        "euclidean",
        {"distance_prior": "euclidean"},
    ),
    "Parquet": ("{}.parquet", lambda p, t: frame(t).to_parquet(p), "euclidean", {"distance_prior": "euclidean"}),
    "HDF5 table": ("{}.h5", write_compound, "euclidean", {"distance_prior": "euclidean"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_posterior_layout_gives_the_same_weights(real, tmp_path, layout):
    pattern, write, kind, stated = LAYOUTS[layout]
    step = 1 if layout in ("nocosmo", "cosmo") else 12
    tables = {name: {k: v[: 3194 - 9 * i] for k, v in table.items()} for i, (name, table) in enumerate(real[0].items())}
    tables = with_prior(dict(sorted(tables.items())[::step]), kind)
    for name, table in tables.items():
        write(tmp_path / pattern.format(name), table)
    assert_same_inputs(load(real, {"events": tmp_path, **stated}), load((tables, real[1]), {}))


def test_the_real_prior_column_is_the_one_that_the_readers_work_out(real, tmp_path):
    for name, table in real[0].items():
        official.write_pesummary(tmp_path / NOCOSMO.format(name), {"C01:Mixed": table})
    ours, theirs = load(real, {"events": tmp_path}), load((dict(sorted(real[0].items())), real[1]), {})
    # Its maker used astropy's Planck15, not the LVK's, which moves the prior by up to 0.6% across an event.
    assert ours.events.sums.data == pytest.approx(theirs.events.sums.data, rel=0.006)


@pytest.mark.parametrize(
    ("layout", "runs"),
    [
        ("A", ("o1", "o2", "o3")),
        ("A", ("o3",)),
        ("B", ("o4a",)),
        ("C", ("o1", "o2", "o3", "o4a", "o4b")),
        ("C-polar", ("o1", "o2", "o3")),
    ],
)
def test_each_injection_layout_gives_the_same_sensitivity(real, tmp_path, layout, runs):
    """With mixture weights, unfound rows, sentinels, false-alarm rates beside their inverses, and O1 and O2 by SNR."""
    real = list(real[0].values())[:3], real[1]
    path = official.write_injections(tmp_path / "found.hdf", real[1], layout, runs, missed=100_000)
    assert_same_inputs(load(real, {"injections": path}), load(real, {}))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_injection_tables(real, tmp_path, suffix):
    table, path = (
        pd.DataFrame(official.injection_columns(real[1], "C", ("o1", "o2", "o3"), 100)),
        tmp_path / f"a{suffix}",
    )
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_parquet(path)
    with pytest.raises(gwcensus.InputError, match=r"give it as data\.total_generated"):
        load(real, {"injections": path})
    scalars = {name: float(real[1][name]) for name in ("total_generated", "analysis_time")}
    assert_same_inputs(load(real, {"injections": path, **scalars}), load(real, {}))


@pytest.mark.parametrize("spins", [("chi_eff", "chi_p"), ("chi_eff",), ()])
def test_gwpopulation_tables_in_effective_spins_and_both_masses(real, spins):
    from gwcensus.physics.spin_prior import chi_eff_density, joint_density

    def converted(table):
        c = official.measured_columns(table)
        q, density = table["mass_ratio"], 1
        if spins:
            density = (
                joint_density(c["chi_eff"], c["chi_p"], q) if len(spins) == 2 else chi_eff_density(c["chi_eff"], q)
            )
        columns = {"mass_1": table["mass_1"], "mass_2": table["mass_1"] * q, "redshift": table["redshift"]}
        return pd.DataFrame(
            columns | {name: c[name] for name in spins} | {"prior": 4 * table["prior"] * density / table["mass_1"]}
        )

    events, found = list(real[0].values())[:4], converted(real[1])
    scalars = {name: float(real[1][name]) for name in ("total_generated", "analysis_time")}
    settings = {"grid": {axis: GRID[axis] for axis in ("mass_1", "mass_ratio", *spins)}}
    assert_same_inputs(
        binned(settings | {"data": scalars}, list(map(converted, events)), found), binned(settings, events, real[1])
    )
    if len(spins) < 2:
        with pytest.raises(gwcensus.InputError, match="which is an axis of the grid"):
            binned({"grid": GRID}, list(map(converted, events)), real[1])


def describe(real, folder, **data):
    return gwcensus.inspect(
        {"data": {"events": folder, **data}, "grid": GRID}, injections=None if "injections" in data else real[1]
    )


def refused(real, folder, words, **data):
    with pytest.raises(gwcensus.InputError, match=words):
        describe(real, folder, **data)


def write_events(real, folder, *names, pattern=COSMO, label="C01:Mixed"):
    for name, table in zip(names, real[0].values(), strict=False):
        official.write_pesummary(folder / pattern.format(name), {label: table})


def test_labels_follow_the_rule_match_exactly_and_can_be_overridden(real, tmp_path):
    tables = list(real[0].values())
    labels = {
        "GW230601_224134": ["C00:Mixed+XO4a", "C00:Mixed", "C00:NRSur7dq4"],
        "GW230605_065343": ["C00:Mixed+XO4a", "C00:Mixed", "C00:SEOBNRv5PHM"],
        "GW240925_005809": ["C01:SEOBNRv5PHM", "C01:IMRPhenomXPHM-SpinTaylor"],
    }
    for name, own in labels.items():
        official.write_pesummary(
            tmp_path / O4.format(name), {label: tables.pop() for label in own}, official.SOURCE_FRAME
        )

    def chosen(**data):
        return [(event["label"], event["prior"]) for event in describe(real, tmp_path, **data)["per_event"]]

    assert chosen() == [
        (label, "source-frame") for label in ("C00:NRSur7dq4", "C00:Mixed", "C01:IMRPhenomXPHM-SpinTaylor")
    ]
    assert [label for label, _ in chosen(labels=["C01:SEOBNRv5PHM", "C00:Mixed"])] == [
        "C00:Mixed",
        "C00:Mixed",
        "C01:SEOBNRv5PHM",
    ]
    assert chosen(overrides={"GW230601": {"label": "C00:Mixed+XO4a"}})[0][0] == "C00:Mixed+XO4a"
    refused(real, tmp_path, "GW230605_065343.*no label C00:NRSur7dq4. It holds C00:Mixed, ", labels="C00:NRSur7dq4")
    refused(real, tmp_path, "Did you mean 'GW230601_224134'", overrides={"GW230601_224135": {"label": "x"}})
    assert any("1/6" in note for note in describe(real, tmp_path)["notes"])


def test_a_prior_or_frame_that_the_file_does_not_settle_is_asked_for(real, tmp_path):
    write_events(
        real, tmp_path, FIRST, pattern="{}.h5", label="C01:IMRPhenomXPHM"
    )  # renamed, and recorded as Euclidean
    refused(real, tmp_path, r"Set data\.distance_prior")
    assert describe(real, tmp_path, distance_prior="source-frame")["per_event"][0]["prior"] == "source-frame"
    table = frame(real[0][FIRST]).drop(columns=["mass_1_source", "mass_2_source"])
    table.to_csv(tmp_path / "a.csv")
    refused(real, tmp_path / "a.csv", r"Set data\.mass_frame", distance_prior="euclidean")
    stated = load(real, {"events": tmp_path / "a.csv", "distance_prior": "euclidean", "mass_frame": "detector"})
    assert_same_inputs(stated, load((with_prior({FIRST: real[0][FIRST]}, "euclidean"), real[1]), {}))


def test_a_stated_prior_cannot_silently_contradict_a_file(real, tmp_path):
    write_events(real, tmp_path, FIRST)
    refused(real, tmp_path, r"data\.overrides", distance_prior="euclidean")
    assert (
        describe(real, tmp_path, overrides={FIRST: {"distance_prior": "euclidean"}})["per_event"][0]["prior"]
        == "euclidean"
    )
    write_events(real, tmp_path, "GW230601_224134", pattern=O4, label="C00:NRSur7dq4")
    refused(real, tmp_path, "records a euclidean distance prior")


def test_bilbys_other_priors_have_their_own_jacobians(real, tmp_path):
    from astropy.cosmology import Planck18, z_at_value
    from astropy.units import Mpc

    table = {name: values[:300] for name, values in real[0][FIRST].items()}
    priors = {
        "luminosity_distance": ("UniformComovingVolume", {"cosmology": "Planck18"}),
        "chirp_mass": ("Uniform", {}),
        "mass_ratio": ("Uniform", {}),
    }
    write_bilby(tmp_path / "a.json", table, priors)
    q, z = table["mass_ratio"], table["redshift"]
    volume = [
        Planck18.comoving_volume(
            z_at_value(Planck18.luminosity_distance, official.distance(z + h) * Mpc, ztol=1e-12)
        ).value
        for h in (1e-4, -1e-4)
    ]
    expected = table | {"prior": (volume[0] - volume[1]) * (1 + z) * q**0.6 / (1 + q) ** 0.2}
    assert_same_inputs(load(real, {"events": tmp_path}), load(([expected], real[1]), {}))
    write_bilby(tmp_path / "a.json", table, priors | {"chi_1": ("AlignedSpin", {})})
    refused(real, tmp_path, "chi_1.*not supported")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PowerLaw(alpha=np.float64(2.0), minimum=10)", ("euclidean", "Planck15_LAL")),
        (
            "UniformSourceFrame(cosmology=LambdaCDM(H0=<Quantity 67.9 km / (Mpc s)>, Om0=0.3065))",
            ("source-frame", "Planck15_LAL"),
        ),
        (
            "bilby.gw.prior.UniformSourceFrame(cosmology=FlatLambdaCDM(H0=67.74 km / (Mpc s)))",
            ("source-frame", "Planck15"),
        ),
        ("PowerLaw(alpha=-2, minimum=10)", None),
        ("UniformSourceFrame(cosmology='WMAP9')", None),
    ],
)
def test_recorded_distance_priors(text, expected):
    from gwcensus.data.priors import RecordedPriors

    with nullcontext() if expected else pytest.raises(gwcensus.InputError, match="not supported"):
        assert RecordedPriors({"luminosity_distance": text}, "").distance() == expected


def test_redshifts_follow_the_models_cosmology_and_not_the_files(real, tmp_path):
    from gwcensus.workflows.sources import read_sources

    write_events(real, tmp_path, FIRST)
    in_file = official.measured_columns(real[0][FIRST])
    for cosmology, expected in (("Planck15_LAL", real[0][FIRST]["redshift"]), ("Planck15", in_file["redshift"])):
        config = load_config({"data": {"events": tmp_path}, "grid": GRID, "model": {"cosmology": cosmology}})
        samples = read_sources(config, injections=real[1]).events[0].load()
        assert samples.redshift == pytest.approx(expected, rel=1e-7)
        assert samples.mass_1 * (1 + samples.redshift) == pytest.approx(in_file["mass_1"])


def test_injections_with_aligned_spins_give_the_isotropic_sensitivity(mock, tmp_path):
    found = mock.injections
    chance = ((1 + found["cos_tilt_1"]) / 2 + 0.25) / 1.25  # its mean is 0.6
    kept = np.random.default_rng(0).random(len(chance)) < chance
    aligned = {k: v[kept] for k, v in (found | {"prior": found["prior"] * chance / 0.6}).items() if np.ndim(v)}
    aligned |= {"total_generated": 0.6 * found["total_generated"], "analysis_time": found["analysis_time"]}
    path, events = official.write_injections(tmp_path / "a.hdf", aligned, "C"), [mock.events["mock_0000"]]
    settings = {
        "grid": {"mass_1": {"edges": [5, 200]}, "chi_eff": {"edges": [-0.3, 0, 0.3]}},
        "model": {"selection": "raw"},
    }
    drawn_aligned, isotropic = (
        binned(settings | {"data": {"injections": path}}, events),
        binned(settings, events, found),
    )
    assert drawn_aligned.selection.vt == pytest.approx(isotropic.selection.vt, rel=0.05)


def test_nothing_in_a_file_is_run(real, tmp_path):
    marker = tmp_path / "ran"
    code = f"__import__('pathlib').Path({str(marker)!r}).touch()"
    official.write_pesummary(tmp_path / "a.h5", {"mine": real[0][FIRST]}, code)
    refused(real, tmp_path / "a.h5", "not supported")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps([real[0][FIRST]]))
    refused(real, tmp_path / "a.pkl", "never loaded")
    assert not marker.exists()


def test_spins_above_the_priors_limit_and_redshifts_beyond_the_injections(real):
    table = real[0][FIRST] | {"a_1": np.full(3194, 0.9995), "redshift": np.linspace(0.9, 2.9, 3194)}
    event = gwcensus.inspect({"grid": GRID}, events=[table], injections=real[1])["per_event"][0]
    assert event["share_inside"] == pytest.approx(0.5, abs=0.01)
    assert event["effective_samples"] > 10


def test_an_event_given_twice_is_caught(real, tmp_path):
    write_events(real, tmp_path, FIRST)
    write_events(real, tmp_path, FIRST, pattern=NOCOSMO)
    refused(real, tmp_path, "given twice.*_cosmo.*_nocosmo")
    assert describe(real, tmp_path / "*_cosmo.h5")["events"] == 1
    official.write_gwtc1(tmp_path / "GW150914_GWTC-1.hdf5", real[0][FIRST])
    (tmp_path / NOCOSMO.format(FIRST)).unlink()
    refused(real, tmp_path, "given twice")
    with pytest.raises(gwcensus.InputError, match="given twice"):
        binned({"grid": GRID}, [real[0][FIRST]] * 2, real[1])


def test_lists_choose_events_and_short_names_are_resolved(real, tmp_path):
    names = ["GW190521_030229", "GW190521_074359", "GW190828_063405", "GW190403_051519"]
    write_events(real, tmp_path, *names)
    refused(real, tmp_path, "GW190403_051519.*false-alarm rate.*event_list")
    refused(real, tmp_path, r"no samples for GW150914_095045.*\(66 in all\)", event_list="gwtc-3")
    (tmp_path / "list.txt").write_text("# mine\nGW190521\n\nGW190828_063405  # the first that day\n")
    found = describe(real, tmp_path, event_list=str(tmp_path / "list.txt"))
    assert [event["name"] for event in found["per_event"]] == [names[0], names[2]]
    assert found["left_out"] == [COSMO.format(name) for name in sorted(names[1::2])]
    assert describe(real, tmp_path / "*.h5", exclude=["GW190403"])["events"] == 3
    refused(real, tmp_path, "could be GW190828_063405 or GW190828_065509", exclude=["GW190828"])


def test_events_and_injections_must_cover_the_same_runs(real, tmp_path):
    write_events(real, tmp_path, FIRST, "GW190412_053044")
    o3 = official.write_injections(tmp_path / "mixture-real_o3.hdf", real[1], "C", ("o3",))
    refused(real, tmp_path, "GW150914_095045.*from O1.*covers O3a, O3b", injections=o3)
    whole = describe(real, tmp_path, injections=o3, exclude=[FIRST])
    assert "covers O3b, but no event" in whole["problems"][0]
    settings = {"events": ".", "injections": o3.name, "exclude": [FIRST]}
    assert (
        invoke("fit", write_config(tmp_path / "a.toml", data=settings, grid=GRID), "--out", tmp_path / "run").exit_code
        == 2
    )
    # Keeping one run drops its rows, and leaves the number drawn and the time alone.
    half = describe(real, tmp_path, injections=o3, runs=["o3a"])
    assert (half["events"], half["problems"]) == (1, [])
    assert half["found_injections"] == pytest.approx(whole["found_injections"] / 2, rel=0.03)
    assert half["exposure"] == pytest.approx(whole["exposure"] / 2, rel=0.2)
    with pytest.raises(gwcensus.InputError, match=r"data\.injections"):  # two files would count time twice
        load_config({"data": {"injections": [o3, o3]}, "grid": GRID})


def test_gwtc_4_events_do_not_pair_with_gwtc_5_injections(real, tmp_path):
    write_events(real, tmp_path, "GW230601_224134", "GW240925_005809", pattern=O4, label="C00:Mixed")
    found = official.write_injections(tmp_path / "mixture.hdf", real[1], "C", ("o4a", "o4b"))
    assert "different searches of O4a" in describe(real, tmp_path, injections=found)["problems"][0]


def test_thresholds_and_the_o4_files_early_rows(real, tmp_path):
    real = list(real[0].values())[:2], real[1]
    path = official.write_injections(tmp_path / "a.hdf", real[1], "C")
    whole = load(real, {"injections": path}).found_injections
    assert load(real, {"injections": path, "far_threshold": 0.25}).found_injections == pytest.approx(
        0.75 * whole, rel=0.02
    )
    assert load(real, {"injections": path, "snr_threshold": 12}).found_injections == pytest.approx(
        whole * 2 / 3, rel=0.02
    )
    with h5py.File(official.write_injections(path, real[1], "B", ("o4a",)), "r+") as file:
        rows = file["events"][()]
        rows["time_geocenter"][::2] = 1_367_000_000  # the engineering run
        file["events"][()] = rows
    assert load(real, {"injections": path}).found_injections == pytest.approx(whole / 2, rel=0.02)
    with pytest.raises(gwcensus.InputError, match="every row is found already"):
        load(real, {"far_threshold": 0.25})


def test_bins_with_samples_but_no_injection_keep_a_sensitivity(real):
    raw, smooth = (binned({"grid": load_config().grid, "model": {"selection": s}}, *real) for s in ("raw", "smooth"))
    assert raw.weight_lost.mean() == pytest.approx(0.31, abs=0.01)
    assert not smooth.weight_lost.any()


@pytest.mark.parametrize("victim", ["events", "injections"])
@pytest.mark.parametrize(
    ("damage", "words"),
    [(lambda content: content[: len(content) // 2], "damaged"), (lambda _: b"<html>Not found", "this is an HTML file")],
)
def test_a_truncated_or_foreign_file_is_named(real, tmp_path, victim, damage, words):
    write_events(real, tmp_path, FIRST)
    files = {
        "events": tmp_path / COSMO.format(FIRST),
        "injections": official.write_injections(tmp_path / "a.hdf", real[1], "C"),
    }
    files[victim].write_bytes(damage(files[victim].read_bytes()))
    run = invoke("inspect", write_config(tmp_path / "a.toml", data={k: v.name for k, v in files.items()}, grid=GRID))
    assert run.exit_code == 2
    assert f"{files[victim].name}: {words}" in run.stderr


def test_gppops_yaml_gives_its_events_labels_and_thresholds(real, tmp_path):
    import yaml

    first, second, *_ = real[0].values()
    official.write_gwtc1(tmp_path / "one.hdf5", first)
    official.write_pesummary(
        tmp_path / NOCOSMO.format("GW190408_181802"), {"C01:Mixed": first, "C01:IMRPhenomXPHM": second}
    )
    official.write_injections(tmp_path / "found.hdf", real[1], "C")
    keys = {f"{search}_ifar_o3": f"o3_{search}_far" for search in official.SEARCHES["o3"]}
    keys["o1o2_snr"] = "semianalytic_observed_phase_maximized_snr_net"
    lists = {
        "injection_file": "found.hdf",
        "injection_keys": {"mass1_source": "mass1_source", **keys},
        "threshold_keys": list(keys),
        "threshold": [4.0] * 5 + [10.0],
        "event_dict": {"GW150914": ["Overall_posterior", "one.hdf5"]},
        "pe_summary_event_dict": {"S190408an": ["C01:IMRPhenomXPHM", NOCOSMO.format("GW190408_181802")]},
    }
    (tmp_path / "lists.yaml").write_text(yaml.safe_dump(lists))
    catalogue = binned({"data": {"gppop": tmp_path / "lists.yaml"}, "grid": GRID})
    assert catalogue.events.labels == ["Overall_posterior", "C01:IMRPhenomXPHM"]
    expected = list(with_prior({1: first, 2: second}, "euclidean").values())
    assert_same_inputs(catalogue, load((expected, None), {"injections": tmp_path / "found.hdf", "far_threshold": 0.25}))
    (tmp_path / "lists.yaml").write_text("injection_file: !!python/object/apply:os.getcwd []")
    with pytest.raises(gwcensus.InputError, match="not a gppop configuration"):
        binned({"data": {"gppop": tmp_path / "lists.yaml"}, "grid": GRID})


@pytest.mark.parametrize(
    ("axis", "edges", "scale", "kappa"),
    [("chi_eff", "chi_bins", "scales_chi", 2.7), ("redshift", "zbins", "scales_z", 0.0)],
)
def test_gppops_two_mass_models_match_our_own_binning(real, tmp_path, axis, edges, scale, kappa):
    from gwcensus.data.hdf5 import write_columns

    masses, third = np.geomspace(3, 100, 7), [-1, 0, 0.1, 1] if axis == "chi_eff" else [0.01, 0.3, 0.8, 1.9]
    grid = {"mass_1": {"edges": list(masses)}, "mass_2": {"edges": list(masses)}, axis: {"edges": third}}
    own = binned({"grid": grid, "model": {"selection": "raw", "kappa": kappa}}, *real)
    order = [(i * 6 + j) * 3 + k for k in range(3) for i in range(6) for j in range(i + 1)]
    sums = {"wt_means": 7 * own.events.sums.toarray(), "wt_sigmas": 7 * own.events.squares.toarray() ** 0.5}
    sums |= {"vt_means": own.selection.vt.ravel(), "vt_sigmas": own.selection.error.ravel() ** 0.5}
    stored = {"mbins": masses, edges: third, "scales_m": [0, 1], scale: [0, 1]} | {
        k: v[..., order] for k, v in sums.items()
    }
    write_columns(tmp_path / "b.h5", {f"gppop_metadata/{name}": values for name, values in stored.items()})
    theirs = binned({"data": {"binned": tmp_path / "b.h5"}})
    assert_same_inputs(theirs, own)
    assert theirs.support.volume == pytest.approx(own.support.volume, abs=1e-7)
    assert theirs.bins == 63


CLEAN = "mass_1,mass_ratio,redshift,chi_eff,prior\n30.5,0.9,0.2,-0.1,1.5\n41.25,0.5,0.3,0.2,2.5\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " ,  "),
        "# " + CLEAN.replace(",", "   "),
        CLEAN.upper(),
        CLEAN.replace("mass_1,mass_ratio,redshift,chi_eff", '"M1 (Msun)",q,z,Chi Eff'),
        "Samples of my event\n# mass_1 and redshift are in the source frame\n\n" + CLEAN,
        CLEAN.replace("1.5\n", "1.5\n\n,,,,\n# a note\n") + "\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    from gwcensus.data.tables import read_table

    (tmp_path / "a.CSV").write_bytes(text.encode())
    table = {name: list(values) for name, values in read_table(tmp_path / "a.CSV").items()}
    assert table == {
        "mass_1": [30.5, 41.25],
        "mass_ratio": [0.9, 0.5],
        "redshift": [0.2, 0.3],
        "chi_eff": [-0.1, 0.2],
        "prior": [1.5, 2.5],
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace(".", ","), "header has 5 columns and the rows have 10"),
        (CLEAN.replace("chi_eff", "prior"), "both mean prior"),
        (CLEAN.partition("\n")[2], "no line names its columns"),
        (CLEAN.replace("30.5", "#DIV/0!"), "only numbers.*#DIV/0!"),
        (CLEAN.replace("0.9", "n/a"), "mass_ratio is NaN"),
    ],
)
def test_ambiguous_tables_are_explained(real, tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    refused(real, tmp_path / "a.csv", words)


def test_one_table_of_many_weighted_events(real, tmp_path):
    tables = dict(list(real[0].items())[:2])
    weighted = [
        pd.DataFrame(t | {"Event": n, "weight": t["a_1"], "prior": t["prior"] * t["a_1"]}) for n, t in tables.items()
    ]
    pd.concat(weighted).to_csv(tmp_path / "all.csv", index=False)
    catalogue = load(real, {"events": tmp_path / "all.csv"})
    assert catalogue.events.names == list(tables)
    assert_same_inputs(catalogue, load((tables, real[1]), {}))


def test_a_configuration_in_other_letter_cases_and_aliases(tmp_path):
    text = invoke("init").stdout
    for old, new in {
        "[model]": "[Model]",
        "kappa =": "KAPPA =",
        '= "smooth"': '= "Smooth"',
        "\nmass_1 =": "\nm1 =",
        "\nmass_ratio =": "\nq =",
    }.items():
        text = text.replace(old, new)
    (tmp_path / "a.toml").write_text(text)
    assert load_config(tmp_path / "a.toml") == load_config()
