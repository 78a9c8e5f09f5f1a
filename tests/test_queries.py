import numpy as np
import pytest
import xarray as xr
from helpers import grid_of, known_population
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import qmc, skew

import gwcensus
from gwcensus.config.schema import GridConfig
from gwcensus.physics.masses import chirp_mass
from gwcensus.physics.spins import largest_chi_eff
from gwcensus.population.grid import Grid

SPANS = {
    "mass_1": (5, 120),
    "mass_2": (3, 60),
    "chirp_mass": (4, 60),
    "mass_ratio": (0.1, 1),
    "chi_eff": (-1, 1),
    "chi_p": (0, 1),
}


class BruteForce:
    """A random rate, and a million points weighted by it."""

    def __init__(self, axes):
        grid = Grid.from_config(GridConfig(**grid_of(axes)))
        density = np.exp(np.random.default_rng(0).normal(size=grid.shape))
        self.population = known_population(grid.edges, density, min_secondary_mass=3.5)
        u, v, x, chi_p = qmc.Sobol(4, seed=1).random_base2(20).T
        m = 5 * 40**u
        q, measure = (3 * 40**v / m, np.log(40)) if "mass_2" in axes else (0.1 + 0.9 * v, 0.9)
        self.points = {
            "mass_1": m,
            "mass_2": m * q,
            "mass_ratio": q,
            "chirp_mass": chirp_mass(m, q),
            "chi_eff": 2 * x - 1,
            "chi_p": chi_p,
        }
        possible = (q <= 1) & (m * q >= 3.5) & (np.abs(2 * x - 1) <= largest_chi_eff(chi_p, q))
        self.weight = possible * density.ravel()[grid.flat_index(self.points)] * 2 * np.log(40) * measure / len(m)

    def inside(self, box):
        return np.all(
            [(self.points[name] > low) & (self.points[name] < high) for name, (low, high) in box.items()], axis=0
        )


@pytest.fixture(scope="module", params=["mass_1 mass_ratio chi_eff chi_p", "mass_1 mass_2 chi_eff chi_p"])
def brute(request):
    return BruteForce(request.param)


@st.composite
def boxes(draw):
    box = {}
    for name in draw(st.sets(st.sampled_from(sorted(SPANS)), min_size=1, max_size=3)):
        low, high = SPANS[name]
        start, width = draw(st.floats(0, 0.6)), draw(st.floats(0.3, 1))
        box[name] = (low + start * (high - low), low + (start + width) * (high - low))
    return box


@settings(max_examples=15)
@given(
    box=boxes(),
    outside=st.booleans(),
    first=st.sampled_from(sorted(SPANS)),
    second=st.sampled_from(["chi_eff", "chi_p"]),
)
def test_queries_agree_with_brute_force(brute, box, outside, first, second):
    part = brute.population.excluding(**box) if outside else brute.population.where(**box)
    weight = brute.weight * (brute.inside(box) != outside)
    assume(weight.sum() > 0.03 * brute.weight.sum())
    assert part.rate().item() == pytest.approx(weight.sum(), rel=0.01)
    weight, x, y = weight / weight.sum(), brute.points[first], brute.points[second]
    covariance = np.cov(x, y, aweights=weight)
    mean, spread = weight @ x, covariance[0, 0] ** 0.5
    assert part.mean(first).item() == pytest.approx(mean, abs=0.01 * spread)
    assert part.std(first).item() == pytest.approx(spread, rel=0.01)
    assert part.skewness(first).item() == pytest.approx(weight @ ((x - mean) / spread) ** 3, abs=0.04)
    assert part.correlation(first, second).item() == pytest.approx(
        covariance[0, 1] / spread / covariance[1, 1] ** 0.5, abs=0.01
    )
    assert weight @ (x < part.quantile(first, 0.3).item()) == pytest.approx(0.3, abs=0.01)
    pdf = part.pdf(first)
    shares = [
        weight @ ((x > low) & (x < high))
        for low, high in zip(pdf[f"{first}_low"].values, pdf[f"{first}_high"].values, strict=True)
    ]
    assert (pdf * pdf[f"{first}_width"]).to_numpy().ravel() == pytest.approx(shares, abs=0.005)
    drawn = part.sample(4000, seed=1)
    assert np.all(part.region.contains({name: values.to_numpy().ravel() for name, values in drawn.items()}))
    assert drawn[first].mean() == pytest.approx(mean, abs=0.07 * spread)
    assert skew(drawn[second], axis=None) == pytest.approx(part.skewness(second).item(), abs=0.2)


@given(first=boxes(), second=boxes())
def test_a_selection_and_its_complement_add_up_to_the_whole(brute, first, second):
    whole = brute.population
    part = whole.where(**first).excluding(**second)
    assert (part.rate() + part.complement().rate()).item() == pytest.approx(whole.rate().item(), rel=1e-6)
    both = sum(p.rates("mass_1", "chi_p").reset_coords(drop=True) for p in (part, part.complement()))
    assert both.to_numpy() == pytest.approx(whole.rates("mass_1", "chi_p").to_numpy(), rel=1e-5, abs=1e-6)


def test_ranges_and_moments_are_exact_within_bins():
    flat = known_population({"mass_1": [10, 100], "chi_eff": [-1, 0, 1]}, [1, 3])
    assert flat.where(mass_1=(20, 30), chi_eff=(-0.25, 0.5)).rate().item() == pytest.approx(np.log(1.5) * 1.75)
    assert flat.fraction(chi_eff=(0.5, None)).item() == pytest.approx(3 / 8)
    assert flat.mean("mass_1").item() == pytest.approx(90 / np.log(10))
    assert flat.std("chi_eff").item() == pytest.approx(np.sqrt(1 / 3 - 1 / 16))
    assert flat.quantile("mass_1", 0.3).item() == pytest.approx(10**1.3)
    assert flat.quantile("chi_eff", 0.5).item() == pytest.approx(1 / 3)
    assert flat.where(chi_eff=(-1, 0.5)).mode("chi_eff").item() == 0.25
    assert flat.density("mass_1").item() == pytest.approx(4 * np.log(10) / 90)
    assert flat.density("mass_1", per_log_mass=True).item() == pytest.approx(4)
    assert flat.pdf("chi_eff", edges={"chi_eff": [-0.5, 0.5, 2]}).to_numpy().ravel() == pytest.approx([0.5, 0.25])
    # At bin centres this coefficient would be 1.
    diagonal = known_population({"mass_ratio": [0.2, 0.6, 1], "chi_eff": [-1, 0, 1]}, np.eye(2))
    assert diagonal.correlation("mass_ratio", "chi_eff").item() == pytest.approx(0.75)


def test_derived_masses_have_their_closed_forms():
    flat = known_population({"mass_1": [10, 40], "mass_ratio": [0.5, 1]}, 1)
    assert flat.mean("mass_2").item() == pytest.approx(0.75 * 30 / np.log(4))
    assert flat.where(mass_2=(20, None)).rate().item() == pytest.approx(np.log(2) - 0.5)


def test_impossible_regions_carry_no_rate():
    population = known_population({"mass_1": [5, 10], "mass_ratio": [0.1, 1]}, 1, min_secondary_mass=5)
    assert population.rate().item() == pytest.approx(np.log(2) - 0.5)
    assert population.where(mass_ratio=(0.1, 0.5)).rate().item() == 0
    with pytest.raises(gwcensus.InputError, match="no possible binary"):
        population.where(mass_ratio=(0.1, 0.5)).pdf("mass_1")


def test_a_redshift_axis_multiplies_the_trend():
    population = known_population({"chi_p": [0, 0.5, 1], "redshift": [0.01, 0.5, 1.5]}, [[2, 9], [2, 1]])
    assert [population.rate(redshift=z).item() for z in (0, 0.2, 1)] == pytest.approx([2, 2 * 1.2**2, 5 * 4])
    assert [population.at(z).fraction(chi_p=(0, 0.5)).item() for z in (0, 1)] == pytest.approx([0.5, 0.9])
    assert (population.at(1).sample(3000)["chi_p"] < 0.5).mean() == pytest.approx(0.9, abs=0.02)


def test_broadening_is_the_slope_of_the_width_and_ignores_a_moving_mean():
    edges = {"mass_ratio": [0.2, 0.6, 1], "chi_eff": [-0.6, -0.2, 0.2, 0.6]}
    wide_to_narrow, moving = (known_population(edges, d) for d in ([[1, 1, 1], [0, 5, 0]], [[1, 0, 0], [0, 0, 5]]))
    assert wide_to_narrow.broadening("chi_eff", "mass_ratio").item() == pytest.approx(
        -0.8 / np.sqrt(12) / 0.4, rel=1e-5
    )
    assert moving.broadening("chi_eff", "mass_ratio").item() == pytest.approx(0, abs=1e-5)


def test_peaks_dips_and_excesses():
    edges = {"chi_eff": [-1, 0, 1], "chi_p": np.linspace(0, 1, 6)}
    population = known_population(edges, [[9, 2, 3, 1, 0.5], [9, 4, 3, 1, 0.5]])
    bumpy, falling = population.where(chi_eff=(-1, 0)), population.where(chi_eff=(0, 1))
    assert bumpy.peak(chi_p=(0.2, 0.8)).item()
    assert bumpy.dip(chi_p=(0.2, 0.4)).item()
    assert not bumpy.peak(chi_p=(0.2, 0.8), contrast=2).item()
    assert not bumpy.peak(chi_p=(0.6, 1)).item()
    assert not (falling.peak(chi_p=(0, 1)) | falling.dip(chi_p=(0, 1))).item()
    assert bumpy.exceeds(falling, chi_p=(0, 0.2)).item()
    assert not bumpy.exceeds(falling, normalised=False, chi_p=(0, 0.4)).item()


def test_js_noise_keeps_the_scatter_and_loses_the_difference():
    like = (
        known_population({"chi_p": [0, 0.2, 0.5, 1]}, 1)
        .pdf("chi_p")
        .isel(draw=[0] * 2000)
        .assign_coords(draw=range(2000))
    )
    first, second = (like * np.exp(0.2 * np.random.default_rng(seed).normal(size=like.shape)) for seed in (0, 1))
    equal = gwcensus.js_divergence(first, second).median().item()
    assert gwcensus.js_divergence(first, second * [2, 1, 0.5]).median() > 5 * equal
    assert gwcensus.js_noise(first, second * [2, 1, 0.5]).median() == pytest.approx(equal, rel=0.2)


def test_js_divergence_and_bands():
    from scipy.spatial.distance import jensenshannon

    population = known_population({"mass_1": [10, 20, 40], "chi_p": [0, 0.2, 1]}, [[1, 2], [6, 1]])
    light, heavy = (population.where(mass_1=limits) for limits in ((10, 20), (20, 40)))
    assert gwcensus.js_divergence(light.pdf("chi_p"), heavy.pdf("chi_p")).item() == pytest.approx(
        jensenshannon([0.2, 1.6], [1.2, 0.8], 2) ** 2, rel=1e-5
    )
    assert gwcensus.js_divergence(light.pdf("mass_1"), heavy.pdf("mass_1")).item() == pytest.approx(1)
    with pytest.raises(gwcensus.InputError, match="same axes"):
        gwcensus.js_divergence(light.pdf("chi_p"), light.pdf("mass_1"))
    draws = xr.DataArray(np.linspace(0, 2, 1001)[None], dims=("chain", "draw"))
    assert gwcensus.credible_band(draws, 0.5).to_numpy() == pytest.approx([0.5, 1, 1.5])
    assert gwcensus.fractional_uncertainty(draws).item() == pytest.approx(1.8)


@pytest.mark.parametrize("axes", ["mass_1", "mass_2 chi_p", "mass_ratio chi_eff chi_p", "chi_eff"])
def test_fair_draws_where_some_masses_are_not_axes(axes):
    grid = Grid.from_config(GridConfig(**grid_of(axes)))
    population = known_population(grid.edges, np.exp(np.random.default_rng(0).normal(size=grid.shape)), 3)
    drawn = population.sample(20_000)
    assert set(drawn) == set(grid.axes)
    for axis in grid.axes:
        assert drawn[axis].mean() == pytest.approx(population.mean(axis).item(), abs=0.03 * population.std(axis).item())


def test_draws_too_many_to_hold_give_the_same_answers(small_fit, monkeypatch):
    from gwcensus.population import rate_draws

    monkeypatch.setattr(rate_draws, "_MOST_HELD", 0)
    monkeypatch.setattr(rate_draws, "_BLOCK_VALUES", 7000)
    streamed = gwcensus.open_result(small_fit.path).population
    xr.testing.assert_allclose(streamed.pdf("mass_2"), small_fit.population.pdf("mass_2"))


def test_the_prior_answers_too_and_repeats_itself(small_fit):
    prior = small_fit.prior
    log_rate = np.log(prior.rate())
    assert log_rate.std() == pytest.approx(7.4, rel=0.1)  # Normal(0, 10) on (-15, 15)
    assert abs(prior.correlation("mass_ratio", "chi_eff").mean()) < 0.02
    assert 0.1 < prior.peak(mass_1=(10, 60), per_log_mass=True).mean() < 0.9
    assert prior.information("mass_1").max() < 0.02
    assert small_fit.population.information("mass_1")[1:4].min() > 0.5


def test_information_is_low_only_where_the_detectors_are_blind(odd_fit):
    near, far = (odd_fit.population.at(z).information("mass_1") for z in (0.3, 1.5))
    assert near[0] > 0.5 > far[0]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (lambda p: p.where(spin=(5, 9)), "not an axis.*mass_1, mass_ratio, chi_eff, mass_2, chirp_mass"),
        (lambda p: p.mean("chi_p"), "not an axis"),
        (lambda p: p.where(mass_1=(9, 5)), "selects nothing.*5 to 200"),
        (lambda p: p.where(mass_1=(9, 9)), "selects nothing"),
        (lambda p: p.where(mass_1=(300, 400)), "selects nothing.*5 to 200"),
        (lambda p: p.where(mass_1=9), "give a range"),
        (lambda p: p.where(mass_1=(5, 9)).where(mass_1=(20, 30)).mean("chi_eff"), "no possible binary"),
        (lambda p: p.rate(redshift=3), "from 0 to 1.9"),
        (lambda p: p.pdf(), "one or more"),
        (lambda p: p.pdf("mass_2", "chirp_mass"), "one at a time"),
        (lambda p: p.pdf("mass_1", edges={"mass_1": [9, 5]}), "increasing"),
        (lambda p: p.peak(mass_1=(5, 6)), "Those centres are"),
        (lambda p: p.quantile("mass_1", 90), "between 0 and 1"),
        (lambda p: p.sample(10**9), "binaries for each draw"),
    ],
)
def test_bad_queries_are_explained(small_fit, query, words):
    with pytest.raises(gwcensus.InputError, match=words):
        query(small_fit.population)
