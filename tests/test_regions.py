"""A selection's answers depend on the binaries that it holds, and not on how it was built."""

import numpy as np
import pytest
import xarray as xr
from helpers import grid_of, known_population
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from test_queries import SPANS, BruteForce, boxes

import gwcensus
from gwcensus.config.schema import GridConfig
from gwcensus.population.grid import Grid
from gwcensus.report.panels import _edges, _selected
from gwcensus.runtime.errors import InputError

GRID = Grid.from_config(GridConfig(**grid_of("mass_1 mass_ratio chi_eff")))
ROUGH = known_population(GRID.edges, np.exp(np.random.default_rng(0).normal(size=GRID.shape)), 3)
FLAT = known_population({"mass_1": np.geomspace(5, 100, 11), "chi_eff": [-1, 0, 1]}, 0.5)
three_axis_boxes = boxes().filter(lambda box: "chi_p" not in box)


def assert_same_answers(first, second, axis):
    def answers(part):
        yield from (part.rate(), part.mean(axis), part.std(axis), part.mode(axis), part.quantile(axis, 0.3))
        yield from (part.pdf(axis), part.density(axis, per_log_mass=True), part.pdf("mass_1", "chi_eff"))
        yield from (part.correlation(axis, "chi_eff"), part.evolution(), part.sample(20)[axis])

    for one, other in zip(answers(first), answers(second), strict=True):
        xr.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-8)


@settings(max_examples=12)
@given(three_axis_boxes, three_axis_boxes, st.sampled_from(sorted(SPANS.keys() - {"chi_p"})))
def test_equal_regions_give_equal_answers(first, second, axis):
    both, neither = ROUGH.where(**first).where(**second), ROUGH.excluding(**first).excluding(**second)
    rest_of_first = ROUGH.where(**first).excluding(**second)
    equals = [
        (both, ROUGH.where(**second).complement().complement().where(**first)),
        (neither, ROUGH.where(**second).complement().excluding(**first)),
        (rest_of_first, both.complement().where(**first)),
    ]
    for one, other in equals:
        assert one.region.boxes == other.region.boxes
        if one.region.extents:
            assert_same_answers(one, other, axis)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ROUGH.where(mass_1=(15, 200)), ROUGH.excluding(mass_1=(5, 15))),
        (
            ROUGH.where(mass_1=(8, 15)),
            ROUGH.excluding(mass_1=(None, 8), mass_ratio=(0.1, 1)).excluding(mass_1=(15, 999)),
        ),
        (ROUGH.where(mass_2=(30, None)), ROUGH.where(mass_2=(30, None), mass_1=(30, None))),
        (ROUGH, ROUGH.where(chi_eff=(-1, 1), mass_2=(3, None))),
    ],
)
@pytest.mark.parametrize("axis", ["mass_1", "mass_ratio", "chirp_mass"])
def test_limits_that_cut_off_nothing_change_nothing(one, other, axis):
    assert_same_answers(one, other, axis)


@pytest.mark.parametrize("hole", [(8, 15), (8, 8.5), (5, 15), (7.5, 9.5)])
def test_a_flat_density_stays_flat_beside_a_hole(hole):
    for part in (FLAT.excluding(mass_1=hole), FLAT.where(mass_1=hole).complement()):
        density = part.density("mass_1", per_log_mass=True)[0, 0]
        inside = (density["mass_1_low"] >= hole[0]) & (density["mass_1_high"] <= hole[1])
        assert density.to_numpy() == pytest.approx(np.where(inside, 0, 1), abs=1e-6)
        assert not hole[0] < part.mode("mass_1").item() < hole[1]
        assert not (part.peak(mass_1=(5, 100), per_log_mass=True) | part.dip(mass_1=(5, 100), per_log_mass=True)).item()
        drawn = _selected(part.density("mass_1", per_log_mass=True))
        assert drawn.to_numpy().ravel() @ np.diff(np.log(_edges(drawn, "mass_1"))) == pytest.approx(
            np.log(20) - np.log(hole[1] / hole[0]) * (hole != (8, 8.5))  # a hole within one bin is not drawn
        )


def test_a_corner_cut_from_a_cell_leaves_its_density():
    part = FLAT.excluding(mass_1=(8, 15), chi_eff=(0.5, 1))
    assert part.density("mass_1", "chi_eff", per_log_mass=True).to_numpy() == pytest.approx(0.5, rel=1e-5)
    pdfs = [part.pdf("mass_1", "chi_eff", per_log_mass=log) for log in (False, True)]
    assert gwcensus.js_divergence(*pdfs).item() == pytest.approx(0, abs=1e-9)


def test_a_quantile_skips_a_hole():
    part = FLAT.excluding(chi_eff=(0.1, 0.6))
    assert part.quantile("chi_eff", 0.8).item() == pytest.approx(0.7)


def test_a_point_on_a_cut_belongs_to_one_side():
    points = {"mass_1": np.array([5.0, 15, 100]), "chi_eff": np.zeros(3)}
    light, heavy = FLAT.where(mass_1=(5, 15)), FLAT.where(mass_1=(15, 100))
    assert light.region.contains(points).tolist() == [True, False, False]
    assert (
        heavy.region.contains(points).tolist()
        == light.complement().region.contains(points).tolist()
        == [False, True, True]
    )


@pytest.fixture(scope="module")
def brute():
    return BruteForce("mass_1 mass_ratio chi_eff chi_p")


@settings(max_examples=25)
@given(box=boxes())
def test_a_boxs_extent_is_that_of_the_points_in_it(brute, box):
    inside = brute.inside(box) & (brute.weight > 0)
    assume(inside.sum() > 20_000)
    for name, (low, high) in brute.population.support.extent(box).items():
        values = brute.points[name][inside]
        assert low <= values.min() < low + 0.06 * (high - low)
        assert high >= values.max() > high - 0.06 * (high - low)


def test_rates_at_many_redshifts_equal_those_at_each_and_stay_inside_the_model():
    part = ROUGH.excluding(mass_1=(8, 15))
    np.testing.assert_allclose(part.rates_at([0, 0.2, 1]), np.dstack([part.rate(z) for z in (0, 0.2, 1)]), rtol=1e-6)
    for outside in (-0.1, 1.01 * part.support.max_redshift, np.nan):
        with pytest.raises(InputError, match="outside the model"):
            part.rates_at([0.2, outside])
