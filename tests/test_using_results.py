"""Per-event answers, the query command, exports, comparisons and formation channels."""

import io
import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import contents, invoke, known_population, shared, write_config

import gwcensus
from gwcensus.config.files import read_subpopulations
from gwcensus.physics.cosmology import named_cosmology
from gwcensus.physics.masses import chirp_mass
from gwcensus.physics.spin_prior import chi_eff_density
from gwcensus.workflows.query import STATISTICS


def test_informed_samples_equal_the_average_over_draws(mock, small_fit):
    table, informed = mock.events["mock_0002"], small_fit.event_samples("mock_0002")
    inside = np.isin(table["mass_1"], informed["mass_1"])
    m, q, z = (informed[name].to_numpy() for name in ("mass_1", "mass_ratio", "redshift"))
    flat = (
        named_cosmology().mergers_per_redshift(z, 2.7)
        / m
        / table["prior"][inside]
        / chi_eff_density(informed["chi_eff"], q)
    )
    log_rate = xr.load_dataset(small_fit.path, group="posterior")["log_rate"].to_numpy().reshape(1000, -1)
    weights = np.exp(log_rate[:, small_fit.support.grid.flat_index(informed)]) * flat
    assert informed["weight"].to_numpy() == pytest.approx(
        (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0), rel=1e-4
    )
    resampled = small_fit.event_samples("mock_0002", 20_000)
    assert resampled["chi_eff"].mean() == pytest.approx(informed["weight"] @ informed["chi_eff"], abs=0.005)


def test_membership_sums_to_one_and_finds_the_truth(mock, small_fit):
    table = small_fit.membership()
    assert list(table) == ["light", "heavy"]
    assert table.sum(axis=1).to_numpy() == pytest.approx(1)
    assert np.mean((table["heavy"] > 0.5) == (mock.detected["mass_1"] > 22)) >= 0.9


WORDS = {
    "": [],
    "RANGE...": ["q=0.7:"],
    "RANGE": ["mass_1=20:50"],
    "AXIS...": ["chi_eff"],
    "AXIS": ["chi_eff"],
    "AXIS AXIS": ["chi_eff", "mass_ratio"],
    "AXIS PROBABILITY": ["mass_1", "0.9"],
    "NAME": ["mock_0001"],
}


@pytest.mark.parametrize("statistic", STATISTICS)
def test_every_statistic_answers_on_the_command_line(small_fit, statistic):
    selection = [] if statistic == "event" else ["--where", "chi_eff=-0.5:"]
    command = ["query", small_fit.path.parent, statistic, *WORDS[STATISTICS[statistic][0]], *selection]
    rows, text = pd.DataFrame(json.loads(invoke(*command, "--json").stdout)), invoke(*command)
    assert text.exit_code == 0
    assert len(text.stdout.splitlines()) == len(rows) + 1
    assert rows.drop(columns=["chi_p", "fractional_uncertainty"], errors="ignore").notna().all(axis=None)


def test_the_command_gives_pythons_numbers(small_fit):
    def ask(*words):
        return json.loads(invoke("query", small_fit.path.parent, *words, "--json").stdout)

    heavy = small_fit.subpopulations["heavy"].where(chi_eff=(None, 0))
    selection = ["-w", "heavy", "-w", "chi_eff=:0"]
    assert ask("rate", *selection, "--redshift", 0.2)[0]["p50"] == pytest.approx(heavy.rate(0.2).median().item())
    assert ask("rate", *selection, "--complement")[0]["p50"] == pytest.approx(heavy.complement().rate().median().item())
    assert ask("mean", "q", *selection, "--prior")[0]["p50"] == pytest.approx(
        small_fit.prior.select(heavy).mean("q").median().item()
    )
    assert [row["chi_eff_high"] for row in ask("pdf", "chi_eff", *selection)] == [-0.6, -0.1, 0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mena"], "Choose from: rate"),
        (["mean"], "mean AXIS"),
        (["rate", "-w", "heavey"], "Did you mean 'heavy'"),
        (["rate", "-w", "mass_1=5-9"], "AXIS=LOW:HIGH"),
        (["rate", "--versus", "heavy"], "does not take --versus"),
        (["event", "mock_1"], "Did you mean"),
    ],
)
def test_bad_query_commands(small_fit, words, message):
    run = invoke("query", small_fit.path.parent, *words)
    assert run.exit_code == 2
    assert message in run.stderr


@pytest.mark.parametrize("form", ["--csv", "--json", None])
def test_a_large_sample_is_printed_in_pieces_that_join_up(small_fit, monkeypatch, form):
    monkeypatch.setattr("gwcensus.population.fair_draws._MOST_HELD", 300)
    text = io.StringIO(invoke("query", small_fit.path.parent, "sample", "--count", 3, *filter(None, [form])).stdout)
    table = pd.read_json(text) if form == "--json" else pd.read_csv(text, sep="," if form else r"\s+")
    expected = small_fit.population.sample(3).to_dataframe().reset_index()
    assert list(table) == list(expected)
    assert table.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-7 if form else 1e-3, abs=1e-9)


@pytest.mark.parametrize("damage", ["truncate", "flip", "empty"])
def test_a_damaged_result_is_named_as_damaged(small_fit, tmp_path, damage):
    content = bytearray(small_fit.path.read_bytes())
    with h5py.File(small_fit.path) as file:
        content[file["posterior/log_rate"].id.get_chunk_info(500).byte_offset + 9] ^= 0x10
    (tmp_path / "result.nc").write_bytes({"truncate": content[:-50_000], "flip": content, "empty": b""}[damage])
    run = invoke("query", tmp_path, "rate")
    assert run.exit_code == 2
    assert "result.nc: damaged" in run.stderr


def test_per_event_answers_say_when_there_are_no_samples(small_fit, tmp_path):
    shutil.copy(small_fit.path, tmp_path)
    assert "inputs.h5 is missing" in invoke("query", tmp_path, "membership").stderr


def test_popsummary_reads_the_export(small_fit, tmp_path):
    from popsummary.popresult import PopulationResult

    assert invoke("export", small_fit.path.parent, "--out", tmp_path).exit_code == 0
    exported = PopulationResult(str(tmp_path / "popsummary.h5"))
    assert list(exported.get_metadata("events"))[:2] == ["mock_0000", "mock_0001"]
    rate = exported.get_hyperparameter_samples(hyperparameters=["rate"]).ravel()
    assert rate == pytest.approx(small_fit.posterior["rate"].to_numpy().ravel())
    for key in ("mass_1", "chirp_mass", "mass_ratio_and_chi_eff"):
        positions, rates, names, attributes = exported.get_rates_on_grids(
            key, return_params=True, return_attributes=True
        )
        widths = np.prod(np.meshgrid(*(np.diff(attributes[f"{name}_edges"]) for name in names), indexing="ij"), axis=0)
        assert positions.shape == (len(names), widths.size)
        assert rates @ widths.ravel() == pytest.approx(rate, rel=2e-3)
    assert set(exported.get_hyperparameter_samples(hyperparameters=["kappa"]).ravel()) == {2.7}
    # The LVK's own idioms: the first point above a redshift, and the trapezium rule.
    (z,), rates = exported.get_rates_on_grids("redshift")
    assert rates[:, sum(z <= 0.2)] == pytest.approx(small_fit.population.rate(0.2).to_numpy().ravel(), rel=0.005)
    for key in ("mass_1", "mass_ratio"):
        (positions,), rates = exported.get_rates_on_grids(key)
        assert np.trapezoid(rates, positions) == pytest.approx(rate, rel=0.02)
    marginals = pd.read_csv(tmp_path / "marginals.csv").query("axis == 'chi_eff'")
    assert list(marginals["p50"]) == pytest.approx(small_fit.summary["marginals"]["chi_eff"]["p50"])
    assert pd.read_csv(tmp_path / "membership.csv", index_col="event").to_numpy() == pytest.approx(
        small_fit.membership().to_numpy()
    )


def test_names_stay_text_in_a_spreadsheet(odd_fit, tmp_path):
    gwcensus.export(odd_fit, out=tmp_path)
    for table in ("events", "membership"):
        assert pd.read_csv(tmp_path / f"{table}.csv")["event"][1] == "'=1+1"
    assert "'-$odd_{$" in pd.read_csv(io.StringIO(invoke("query", odd_fit.path.parent, "membership", "--csv").stdout))


def test_compare_holds_fits_to_their_common_ranges(small_fit, odd_fit, tmp_path):
    copy = shutil.copytree(small_fit.path.parent, tmp_path / "copy")
    run = invoke("compare", small_fit.path.parent, copy, odd_fit.path.parent, "--out", tmp_path / "out", "--json")
    rates = pd.DataFrame(json.loads(run.stdout)).query("selection == 'heavy' and quantity == 'rate'")
    first, other = (fit.population.where(mass_1=(22, 150)).rate() for fit in (small_fit, odd_fit))
    assert list(rates["p50"]) == pytest.approx(np.median([first, first, other], axis=(1, 2)))
    assert list(rates["shift"]) == pytest.approx(
        [0, 0, ((other.median() - first.median()) / first.std()).item()], rel=0.15, abs=1e-6
    )
    assert set(contents(tmp_path / "out")) == {"comparison.csv", "marginals.png", "marginals.pdf"}
    assert invoke("compare", copy, copy, "--out", tmp_path / "out").exit_code == 2


def test_the_true_channel_is_consistent_and_a_wrong_one_is_not(mock, small_fit, tmp_path):
    true = pd.DataFrame(mock.fair_draws.take(slice(50_000))._asdict())
    table = pd.concat([true.assign(model="true"), true.assign(model="spun", chi_eff=true["chi_eff"] / 2 + 0.4)])
    table.rename(columns={"mass_1": "Mbh"}).to_csv(tmp_path / "a.csv", index=False)
    options = ["--column", "mass_1=Mbh", "--by", "model", "-w", "heavy", "--out", tmp_path, "--json"]
    spun, true = json.loads(invoke("channels", small_fit.path.parent, tmp_path / "a.csv", *options).stdout)
    assert spun["p"] < 0.01 < true["p"]
    assert spun["p_chi_eff"] < 0.01 < spun["p_mass_1"]
    assert spun["largest_rate_p50"] < true["largest_rate_p50"] / 3
    assert true["rate_bound_p50"] == pytest.approx(small_fit.subpopulations["heavy"].rate().median().item())
    assert spun["rejected"] and spun["rate_bound_p50"] is None
    assert not true["rejected"] and true["rate_bound_p50"] <= true["largest_rate_p50"]
    assert (tmp_path / "channels.pdf").read_bytes().startswith(b"%PDF")


def test_the_largest_rate_that_fits_under_the_population():
    population = known_population(
        {"mass_1": [10, 20, 40], "chi_eff": [-1, 0, 1]}, np.array([[4, 4], [1, 1]]) / np.log(2)
    )
    table = {"mass_1": [15, 30, 30, 300] * 50, "mass_ratio": [0.9] * 200, "chi_eff": [-0.5, 0.5, -0.5, 0] * 50}
    (channel,) = gwcensus.read_channels(table).values()
    comparison = gwcensus.ChannelComparison(population, channel)
    assert comparison.share_supported == 0.75
    assert comparison.largest_rate().item() == pytest.approx(2 / (2 / 3))
    assert comparison.fraction(chi_eff=(-1, 0)) == pytest.approx(2 / 3)
    assert comparison.pdf("mass_1").to_numpy() == pytest.approx([1 / 30, 1 / 30])


def test_binaries_without_spin_fall_equally_on_both_sides_of_zero():
    population = known_population({"mass_1": [10, 40], "chi_eff": [-1, 0, 1]}, 1)
    table = {"mass_1": [30], "mass_2": [20], "a_1": [0], "a_2": [0]}
    comparison = gwcensus.ChannelComparison(population, gwcensus.read_channels(table, isotropic_tilts=True)["table"])
    assert comparison.fraction(chi_eff=(-1, 0)) == pytest.approx(0.5)
    assert comparison.pdf("chi_eff").to_numpy() == pytest.approx([0.5, 0.5])


def test_bodies_are_ordered_with_their_spins_and_weights_need_a_meaning():
    table = {"m1": [10, 30], "m2": [20, 15], "s1z": [0.5, 0.1], "s2z": [0, 0.4], "weight": [1, 3]}
    table |= {f"s{body}{direction}": [0, 0] for body in "12" for direction in "xy"}
    with pytest.raises(gwcensus.InputError, match="what its weights mean"):
        gwcensus.read_channels(table)
    (channel,) = gwcensus.read_channels(table, weights="rate").values()
    assert np.array(channel.sources[:3]) == pytest.approx(np.array([[20, 30], [0.5, 0.5], [1 / 6, 0.2]]))
    assert list(channel.weight) == [1, 3]


def test_the_zevin_release_loses_its_volume_factor_and_ignores_detectability(tmp_path):
    z, q = np.array([0.1, 0.8, 5]), np.array([0.5, 1, 1])
    columns = {"mchirp": chirp_mass(30, q), "q": q, "chieff": 0 * q, "z": z, "pdet_midhighlatelow_network": z}
    columns["weight"] = named_cosmology().comoving_volume_slope(z) / (1 + z)
    with h5py.File(tmp_path / "models_reduced.hdf5", "w") as file:
        for name in ("GC/chi01", "CE/chi00/alpha10"):
            file[f"{name}/block0_items"], file[f"{name}/block0_values"] = (
                np.array(list(columns), "S"),
                np.transpose(list(columns.values())),
            )
    channels = gwcensus.read_channels(tmp_path / "models_reduced.hdf5")
    assert list(channels) == ["CE/chi00/alpha10", "GC/chi01"]
    assert channels["GC/chi01"].weight == pytest.approx([1, 1])
    assert channels["GC/chi01"].sources.mass_1 == pytest.approx([30, 30])


def test_real_cluster_mergers_with_isotropic_tilts(example):
    columns = {"mass_1": 8, "mass_2": 9, "a_1": 10, "a_2": 11}
    channels = gwcensus.read_channels(shared("data/clusters/cmc_mergers.txt.gz"), columns=columns, isotropic_tilts=True)
    (channel,) = channels.values()
    assert len(channel.weight) == 13_142 * channel.copies
    assert abs(channel.sources.chi_eff.mean()) < 0.002
    table = gwcensus.compare_channels(example, channels).set_index("selection")
    assert table.loc["all mergers", "p_mass_1"] < 0.05  # clusters do not make the peak at 10 solar masses
    assert table.loc["all mergers", "largest_rate_p95"] < example.summary["rate"]["p05"]


def test_a_subpopulation_cannot_take_the_place_of_the_total_or_of_the_events(small_fit, tmp_path):
    boxes = {"all mergers": {"mass_1": [5, 22]}, "event": {"mass_1": [22, 200]}}
    renamed = small_fit.with_subpopulations(
        read_subpopulations(write_config(tmp_path / "a.toml", subpopulations=boxes))
    )
    gwcensus.export(renamed, out=tmp_path)
    rates = pd.read_csv(tmp_path / "subpopulations.csv").query("quantity == 'rate'").set_index("subpopulation")["p50"]
    assert rates["all mergers"] == pytest.approx(small_fit.population.rate().median().item())
    assert list(pd.read_csv(tmp_path / "membership.csv")) == ["event", *(f"{name} (subpopulation)" for name in boxes)]
