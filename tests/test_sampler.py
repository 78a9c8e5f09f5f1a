import json

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from helpers import SMALL_GRID, invoke, quantile_pull, shared, write_config
from paper_recipe import PaperRecipe

import gwcensus
from gwcensus.config.files import load_config
from gwcensus.config.schema import ModelConfig
from gwcensus.data.hdf5 import write_columns
from gwcensus.population import sampler
from gwcensus.population.diagnostics import check_variance, hyperparameter_draws, measure_convergence
from gwcensus.population.grid import Grid
from gwcensus.runtime.errors import UntrustedResultWarning
from gwcensus.workflows.analysis import Analysis

QUANTILES = {"p05": 0.05, "p50": 0.5, "p95": 0.95}


def assert_within_monte_carlo_error(pulls):
    assert np.abs(pulls).max() < 4.5
    assert np.sqrt(np.mean(np.square(pulls))) < 1.5


def fit_here(mock, out, injections=None, **sections):
    data = {"events": mock.events, "injections": injections or mock.injections, "grid": SMALL_GRID}
    return gwcensus.fit(sections, out=out, **data, in_process=True, progress=False)


def test_whitened_sampler_agrees_with_plain_nuts(small_config, small_fit, double_precision):
    problem = Analysis.read(load_config(small_config)).problem
    plain = {name: values[None] for name, values in PaperRecipe(problem).sample(0, 600, 5000).items()}
    plain = hyperparameter_draws(plain, problem.catalogue.grid) | {k: v for k, v in plain.items() if "rate" in k}
    pulls = []
    for name, reference in plain.items():
        pairs = zip(np.atleast_3d(small_fit.trace[name]).T, np.atleast_3d(reference).T, strict=True)
        for ours, theirs in pairs:
            for p in QUANTILES.values():
                ess = array_stats.ess(theirs.T, method="quantile", prob=p)
                pulls.append(quantile_pull(ours.T, np.quantile(theirs, p), p, ess))
    assert_within_monte_carlo_error(pulls)


def test_posterior_agrees_with_gppops(tmp_path):
    reference = json.loads(shared("reference/gppop_gwtc3_posterior.json").read_text())
    settings = {"data": {"binned": shared("reference/gppop_gwtc3_metadata.h5")}, "model": {"max_variance": np.inf}}
    result = gwcensus.fit(settings | {"sampler": {"target_ess": 800}}, out=tmp_path, progress=False)
    pulls = []
    rates = {f"rate_{axis}": q for axis, q in reference["marginals"].items()}
    for name, q in {"rate": reference["rate"], **reference["hyperparameters"], **rates}.items():
        for index, draws in enumerate(np.moveaxis(np.atleast_3d(result.trace[name]), -1, 0)):
            ess = np.atleast_1d(q["ess"])[index]
            pulls += [quantile_pull(draws, np.atleast_1d(q[key])[index], p, ess) for key, p in QUANTILES.items()]
    assert_within_monte_carlo_error(pulls)
    assert (result.summary["bins"], result.summary["prior_dominated_bins"]) == (1905, 163)
    assert result.population.rate().median() == pytest.approx(reference["rate"]["p50"], rel=0.05)
    assert not (tmp_path / "inputs.h5").exists()
    assert gwcensus.fit(tmp_path / "config.toml", out=tmp_path).summary == result.summary


def test_example_converges_and_predicts_its_detections_under_a_binding_cut(example):
    summary, diagnostics = example.summary, example.summary["diagnostics"]
    assert summary["converged"]
    assert diagnostics["min_ess_bulk"] >= 400
    assert diagnostics["max_rhat"] <= 1.01
    assert diagnostics["divergences"] < 0.005 * diagnostics["draws"]
    assert summary["expected_detections"]["mean"] == pytest.approx(69, abs=0.7)
    assert "variance limit binds" in summary["notes"][0]
    assert example.path.stat().st_size * 57_456 / summary["bins"] < 200e6


def test_example_rates_overlap_the_lvks(example):
    for row in pd.read_csv(shared("reference/lvk_gwtc3_rates.csv"), comment="#").itertuples():
        low, high = example.population.where(mass_1=(row.mass_1_low, row.mass_1_high)).rate().quantile([0.05, 0.95])
        assert low < row.p95
        assert high > row.p05


def test_small_mock_recovers_its_truth(mock, small_fit):
    truth = mock.true_marginals(small_fit.population.support.grid)
    held = [
        (band["p05"] <= truth[axis]) & (truth[axis] <= band["p95"]) | (truth[axis] < 0.4)
        for axis, band in small_fit.summary["marginals"].items()
    ]
    assert np.concatenate(held).mean() >= 0.75
    assert small_fit.summary["rate"]["p05"] < 20 < small_fit.summary["rate"]["p95"]


@pytest.mark.usefixtures("no_report")
def test_the_mean_keeps_to_its_bounds(mock, small_fit, tmp_path):
    free = small_fit.trace["mean"].to_numpy()
    low, high = np.quantile(free, [0.3, 0.95]).tolist()
    bounded = fit_here(mock, tmp_path, prior={"mean_bounds": [low, high]}).trace["mean"].to_numpy()
    assert low <= bounded.min() <= bounded.max() <= high
    assert abs(quantile_pull(bounded, np.median(free[(free > low) & (free < high)]), 0.5, 300)) < 4


@pytest.mark.usefixtures("no_report")
def test_a_spent_budget_is_explained(mock, tmp_path):
    with pytest.warns(UntrustedResultWarning, match="budget of 100 gradients"):
        result = fit_here(mock, tmp_path, sampler={"target_ess": 100_000, "max_gradients": 100})
    assert not result.summary["converged"]
    assert "below 100000" in result.summary["problems"][0]


@pytest.mark.usefixtures("no_report")
def test_a_step_size_that_diverges_is_tuned_again(mock, tmp_path, monkeypatch):
    verdicts = []

    def first_diverges(draws, grid):
        verdicts.append(draws["step_size"][0, 0])
        return measure_convergence(draws | {"diverging": draws["diverging"] | (len(verdicts) == 1)}, grid)

    monkeypatch.setattr(sampler, "measure_convergence", first_diverges)
    result = fit_here(mock, tmp_path)
    assert result.trusted
    assert result.trace["step_size"].to_numpy() == pytest.approx(0.7 * verdicts[0])
    assert result.population.rate().size == 1000


def test_too_few_injections_end_in_exit_3_with_an_explanation(mock, mock_folder, tmp_path):
    thin = {name: values[::100] if np.ndim(values) else values for name, values in mock.injections.items()}
    thin["total_generated"] /= 100
    write_columns(tmp_path / "thin.h5", thin)
    data = {"events": str(mock_folder / "posteriors.h5"), "injections": "thin.h5"}
    config, out = write_config(tmp_path / "thin.toml", data=data, grid=SMALL_GRID), tmp_path / "run"
    for _ in range(2):  # a finished folder gives the same verdict
        run = invoke("fit", config, "--out", out)
        assert run.exit_code == 3
        assert run.stdout.startswith("NOT TO BE TRUSTED")
        assert "times as many found injections" in run.stderr
    assert json.loads((out / "summary.json").read_text())["trusted"] is False
    assert "NOT TO BE TRUSTED" in (out / "report.html").read_text()
    with pytest.warns(UntrustedResultWarning, match="variance limit cannot be met"):
        gwcensus.open_result(out)


@pytest.mark.parametrize(
    ("bulk", "outliers", "failed", "binding"),
    [
        (0.9, 0, False, False),
        (1.15, 0, False, True),
        (1.25, 0, True, True),
        (0.5, 9, False, False),
        (0.5, 11, True, False),
    ],
)
def test_variance_verdicts(bulk, outliers, failed, binding):
    variance = 2 * np.where(np.arange(1000) < outliers, 2.1, bulk).reshape(4, -1)
    check = check_variance(
        {"event_variance": variance / 2, "injection_variance": variance / 2}, ModelConfig(max_variance=2)
    )
    assert (check.failed, check.binding) == (failed, binding)


@pytest.mark.parametrize(
    ("fault", "words"), [(None, None), ("shifted", "R-hat"), ("stuck", "chi_p bin 1"), ("diverged", "diverged")]
)
def test_convergence_verdicts(fault, words):
    rng = np.random.default_rng(0)
    draws = {
        name: rng.normal(size=(4, 500, *shape))
        for name, shape in (("mean", ()), ("rate", ()), ("hyperparameters", (2,)), ("rate_chi_p", (3,)))
    }
    draws["rate_chi_p"][..., 2] = 0  # an impossible bin is no fault
    draws["diverging"] = rng.random((4, 500)) < (0.01 if fault == "diverged" else 0.001)
    draws["rate_chi_p"][0, :, 1] += fault == "shifted"
    draws["rate_chi_p"][..., 1] = 1 if fault == "stuck" else draws["rate_chi_p"][..., 1]
    shortfalls = measure_convergence(draws, Grid({"chi_p": [0, 0.2, 0.5, 1]})).shortfalls(400)
    assert words in " ".join(shortfalls) if fault else not shortfalls
