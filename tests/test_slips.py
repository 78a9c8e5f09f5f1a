"""A slip in the inputs is refused, or marks the fit as not to be trusted. Right inputs pass."""

import json

import numpy as np
import pytest
from helpers import assert_same_inputs, binned, invoke, quick_fit, released_folders

import gwcensus
from gwcensus.config.files import load_config
from gwcensus.data.hdf5 import write_columns
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.spins import effective_spins

GRID = {"mass_1": {"log": [5, 100], "bins": 5}, "mass_ratio": {"linear": [0.1, 1], "bins": 2}}


@pytest.fixture(params=["real", "mock"])
def inputs(request):
    if request.param == "real":
        events, injections = request.getfixturevalue("real")
        return {name: {k: v[:400] for k, v in table.items()} for name, table in events.items()}, injections
    mock = request.getfixturevalue("mock")
    return {name: table for name, table in mock.events.items() if np.median(table["mass_1"]) < 50}, mock.injections


def outcome(events, injections, grid=GRID, model=(), **data):
    """The reason for which a fit would be refused or not trusted, if any."""
    try:
        found = gwcensus.inspect(
            {"grid": grid, "data": data, "model": dict(model)}, events=events, injections=injections
        )
    except gwcensus.InputError as error:
        return f"refused: {error}"
    return " ".join(found["doubts"])


def rows(injections, kept):
    return {
        name: values[kept] if np.ndim(values) else values
        for name, values in injections.items()
        if name[:4] not in ("min_", "max_")
    }


def each(events, change):
    return {name: change(dict(table)) for name, table in events.items()}


def test_right_inputs_raise_no_doubt(inputs):
    events, injections = inputs
    assert outcome(events, injections) == ""
    for step in (5, 25):
        few = rows(injections, slice(None, None, step)) | {"total_generated": injections["total_generated"] / step}
        assert outcome(events, few, {"mass_1": {"edges": [5, 100]}}) == ""


def test_distances_in_gpc_are_refused(inputs):
    events, injections = inputs

    def with_distance(table):
        distance = named_cosmology().luminosity_distance(table.pop("redshift"))
        return {name: values for name, values in table.items() if name != "prior"} | {"luminosity_distance": distance}

    stated = {"distance_prior": "euclidean", "mass_frame": "source"}
    assert "refused" in (reason := outcome(each(events, with_distance), injections, **stated)) and "Gpc" in reason
    reason = outcome(each(events, lambda table: table | {"redshift": table["redshift"] / 1000}), injections)
    assert "refused" in reason and "no injection of their mass was found" in reason


@pytest.mark.parametrize(
    ("power", "cause"), [(1, "detector-frame masses were given as"), (-1, "source-frame masses were")]
)
def test_masses_in_the_wrong_frame_are_doubted(inputs, power, cause):
    light = {name: table for name, table in inputs[0].items() if 8 < np.median(table["mass_1"]) < 40}
    slipped = each(light, lambda table: table | {"mass_1": table["mass_1"] * (1 + table["redshift"]) ** power})
    assert cause in outcome(slipped, inputs[1])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda found: {"total_generated": len(found["prior"])}, ["refused", "equals the number found"]),
        (lambda found: {"total_generated": found["total_generated"] / 3}, ["refused", "cannot pass 1"]),
        (lambda found: {"prior": found["prior"] / found["mass_1"]}, ["refused", "multiplied by mass_1"]),
        (lambda found: {"prior": found["prior"] * found["mass_1"]}, ["even the nearest sources"]),
        (lambda found: {"total_generated": found["total_generated"] * 20}, ["even the nearest sources"]),
        (
            lambda f: {"mass_1": f["mass_1"] * (1 + f["redshift"]), "prior": f["prior"] / (1 + f["redshift"])},
            ["detector frame"],
        ),
        (lambda found: {"analysis_time": found["analysis_time"] * 365.25}, ["seems to be in days"]),
    ],
)
def test_slips_in_the_injections_are_named(inputs, change, words):
    reason = outcome(inputs[0], inputs[1] | change(inputs[1]))
    assert all(word in reason for word in words), reason


def test_events_left_out_against_all_the_injections_are_doubted(inputs):
    events, injections = inputs
    most = [name for index, name in enumerate(events) if index % 3]
    assert "too low" in outcome(events, injections, exclude=most)
    assert (
        outcome(events, injections, exclude=most[:3])
        == outcome(events, injections, exclude=most, check_plausibility=False)
        == ""
    )
    # Events outside the grid were never counted on.
    light = [name for name, table in events.items() if np.median(table["mass_1"]) < 25]
    assert outcome(events, injections, {"mass_1": {"edges": [25, 50, 100]}}, exclude=light) == ""


def test_real_events_are_held_to_the_published_rate(real):
    events, injections = real
    assert "events are missing" in outcome(dict(list(events.items())[::2]), injections)
    assert "analysis_time is too short" in outcome(
        events, injections | {"analysis_time": injections["analysis_time"] / 3}
    )


def test_events_outside_the_grid_are_not_counted_silently(real):
    heavy = {"mass_1": {"edges": [20, 40, 100]}}
    refused = outcome(*real, heavy)
    names = [name for name in real[0] if name in refused]
    assert len(names) > 1 and "almost wholly outside" in outcome(*real, heavy, exclude=names)


def test_a_table_that_still_holds_the_missed_injections_is_noticed(mock):
    rng, count, events = np.random.default_rng(0), 20_000, {"a": mock.events["mock_0000"]}
    table = {"mass_1": rng.uniform(4, 110, count), "mass_ratio": rng.random(count), "redshift": 2 * rng.random(count)}
    table |= {"prior": np.full(count, 1 / 212), "total_generated": count, "analysis_time": 1}
    assert "counts as found" in outcome(events, table)
    found = table["redshift"] < rng.exponential(0.5, count)
    marked, cut = (binned({"grid": GRID}, events, t) for t in (table | {"Detected": found}, rows(table, found)))
    assert marked.exposure == cut.exposure and not marked.doubts


def spins_of(found):
    return effective_spins(*(found[name] for name in ("mass_ratio", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2")))


@pytest.mark.parametrize(
    ("kept", "parameter"),
    [
        (lambda f: (f["a_1"] < 0.7) & (f["a_2"] < 0.7), "a_1"),
        (lambda f: f["a_2"] < 0.9, "a_2"),
        (lambda f: f["a_1"] > 0.1, "a_1"),
        (lambda f: f["cos_tilt_2"] > 0, "cos_tilt_2"),
        (lambda f: np.abs(spins_of(f)[0]) < 0.3, "chi_eff"),
        (lambda f: spins_of(f)[1] < 0.7, "chi_p"),
        (lambda f: f["mass_ratio"] > 0.5, "mass_ratio"),
        (lambda f: f["redshift"] < 0.6, "redshift"),
        (lambda f: f["redshift"] > 0.13, "redshift"),
        (lambda f: (f["mass_1"] < 30) | (f["mass_1"] > 40), "mass_1"),
        (lambda f: f["mass_1"] * (1 + f["mass_ratio"]) < 130, "total_mass"),
        (lambda f: f["mass_1"] * (1 + f["redshift"]) < 110, "detector-frame mass_1"),
    ],
)
@pytest.mark.parametrize("axes", [("mass_1",), ("mass_1", "chi_eff", "chi_p")])
def test_injections_that_cover_part_of_any_parameter_are_refused(inputs, kept, parameter, axes):
    grid = {axis: load_config().grid.axes[axis] for axis in axes}
    reason = outcome(dict(list(inputs[0].items())[:2]), rows(inputs[1], kept(inputs[1])), grid, {"selection": "raw"})
    assert f"the model reaches {parameter} =" in reason


def test_the_mends_for_missing_coverage_work(mock):
    events, found = {"a": mock.events["mock_0000"]}, mock.injections
    near, even = rows(found, found["redshift"] < 0.6), rows(found, found["mass_ratio"] > 0.4)
    assert "Lower model.max_redshift" in outcome(events, near)
    assert outcome(events, near, model={"max_redshift": 0.6}) == ""
    assert "Make mass_ratio an axis" in outcome(events, even, {"mass_1": GRID["mass_1"]})
    assert outcome(events, even, GRID | {"mass_ratio": {"edges": [0.4, 1]}}) == ""
    far = rows(found, found["redshift"] > 0.1)
    assert "Make redshift an axis" in outcome(events, far)
    assert outcome(events, far, GRID | {"redshift": {"edges": [0.1, 1.9]}}, {"selection": "raw"}) == ""
    assert outcome(events, rows(found, np.maximum(found["a_1"], found["a_2"]) < 0.99)) == ""


def test_low_sensitivity_is_not_missing_coverage(mock):
    """Light binaries fade out long before the model's last redshift."""
    light = rows(mock.injections, mock.injections["mass_1"] < 12)
    events = {name: table for name, table in mock.events.items() if np.median(table["mass_1"]) < 12}
    assert light["redshift"].max() < 0.8
    assert outcome(events, light, {"mass_1": {"edges": [5, 8, 12]}}) == ""
    sharp = rows(mock.injections, mock.injections["redshift"] < 0.6) | {"max_redshift": 1.9}
    assert outcome(events, sharp, model={"selection": "raw"}) == ""


@pytest.mark.usefixtures("no_report")
def test_a_doubt_ends_in_status_3_until_the_user_vouches_for_the_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(released_folders(tmp_path))
    config = tmp_path / "masses.toml"
    config.write_text(
        config.read_text().replace("[data]", f"[data]\nexclude = {[f'posteriors_{k}' for k in range(8)]}")
    )
    with pytest.warns(UserWarning, match="too low"):
        assert quick_fit(config, "run").summary["converged"]
    assert invoke("query", "run", "rate").exit_code == 3
    config.write_text(config.read_text().replace("[data]", "[data]\ncheck_plausibility = false"))
    vouched = quick_fit(config, "run")
    assert vouched.trusted and vouched.summary["timing"]["resumed_from_step"] > 0


def test_without_a_mass_axis_the_examples_rate_is_the_lvks():
    """An independent fit with the tapered masses gives 16 at z = 0."""
    settings = {"data": load_config().data, "grid": {"redshift": {"edges": [0, 1.9]}}}
    assert 69 / gwcensus.inspect(settings)["exposure"] == pytest.approx(16, rel=0.06)
    assert 69 / gwcensus.inspect(settings | {"model": {"mass_taper": False}})["exposure"] > 30


def test_gppops_four_dimensional_file_matches_our_own_binning(real, tmp_path):
    edges = {"mbins": [5, 10, 30, 100], "qbins": [0.1, 0.4, 1], "chi_bins": [-1, 0, 1], "chip_bins": [0, 0.3, 0.6, 1]}
    grid = {
        axis: {"edges": values}
        for axis, values in zip(("mass_1", "mass_ratio", "chi_eff", "chi_p"), edges.values(), strict=True)
    }
    own = binned({"grid": grid, "model": {"selection": "raw", "min_secondary_mass": 4}}, *real)
    kept = np.arange(6, 36)  # gppop drops the lightest masses' lowest ratios, where no secondary reaches 4
    sums = {"wt_means": own.events.sums.toarray(), "wt_sigmas": own.events.squares.toarray() ** 0.5}
    sums |= {"vt_means": own.selection.vt.ravel(), "vt_sigmas": own.selection.error.ravel() ** 0.5}
    sums["wt_sigmas"][sums["wt_means"] == 0] = np.nan
    stored = (
        edges
        | {f"scales_{name}": [0, 1] for name in ("m", "q", "chi", "chip")}
        | {k: v[..., kept] for k, v in sums.items()}
    )
    write_columns(tmp_path / "b.h5", {f"gppop_metadata/{name}": values for name, values in stored.items()})
    assert_same_inputs(binned({"data": {"binned": tmp_path / "b.h5"}}), own)
    (tmp_path / "a.toml").write_text('[data]\nbinned = "b.h5"')
    assert json.loads(invoke("inspect", tmp_path / "a.toml", "--json").stdout)["bins"] == 30
