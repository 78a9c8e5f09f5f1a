"""No statistic is tested against a null that keeps its effect."""

import numpy as np
import pytest
from helpers import grid_of, known_population

import gwcensus
from gwcensus.config.schema import GridConfig
from gwcensus.population.grid import Grid
from gwcensus.studies.null_choice import null_for
from gwcensus.studies.statistics import Statistic

EDGES = Grid.from_config(GridConfig(**grid_of("mass_1 mass_ratio chi_p"))).edges | {"chi_eff": np.linspace(-1, 1, 9)}
SHAPE = Grid(EDGES).shape
ALIGNED = np.exp(np.random.default_rng(0).normal(size=SHAPE) + 4 * Grid(EDGES).centres("chi_eff")[:, None])
POPULATION, HEAVY = known_population(EDGES, ALIGNED), {"mass_1": (EDGES["mass_1"][3], np.inf)}


def statistic(text, where=(), box=()):
    name, *words = text.split()
    return Statistic(name, tuple(words), dict(box), POPULATION.region, dict(where))


@pytest.mark.parametrize(
    ("asked", "without_effect"),
    [
        (statistic("mean chi_eff"), 0),
        (statistic("mean chi_eff", HEAVY), 0),
        (statistic("skewness chi_eff"), 0),
        (statistic("quantile chi_eff 0.5"), 0),
        (statistic("fraction", box={"chi_eff": (-np.inf, 0)}), 0.5),
    ],
)
def test_alignment_is_tested_against_a_symmetric_population(asked, without_effect):
    kind, remove = null_for(asked)
    null = known_population(EDGES, remove(ALIGNED))
    assert kind == "symmetric" and abs(asked.draws(POPULATION).item() - without_effect) > 0.3
    assert asked.draws(null).item() == pytest.approx(without_effect, abs=1e-4)
    assert null.rates("mass_1", "chi_p").to_numpy() == pytest.approx(
        POPULATION.rates("mass_1", "chi_p").to_numpy(), rel=1e-4
    )


def test_the_mirror_image_is_rebinned_on_an_uneven_grid():
    edges = {"chi_eff": [-0.5, 0, 0.25, 0.5, 1]}
    asked = Statistic("mean", ("chi_eff",), {}, known_population(edges, 1).region, {})
    assert null_for(asked)[1](np.array([0.0, 2, 6, 0])) == pytest.approx([2, 1, 3, 0])


@pytest.mark.parametrize(
    ("asked", "kind"),
    [
        (statistic("mean chi_eff"), "product"),
        (statistic("mean mass_1"), None),
        (statistic("std chi_eff"), None),
        (statistic("mean chi_p"), "isotropic"),
        (statistic("std chi_eff", {"mass_1": (5, 200)}), None),
        (statistic("mean chi_eff", {"chi_eff": (0, 1)}), None),
        (statistic("mean mass_2", HEAVY), None),
        (statistic("fraction", box=HEAVY), None),
        (statistic("fraction", box={"chi_eff": (-0.1, 0.1)}), None),
        (statistic("js mass_1", HEAVY), None),
        (statistic("js chi_p mass_1", HEAVY), None),
        (statistic("correlation mass_1 mass_2"), None),
        (statistic("correlation mass_1 mass_ratio"), "isotropic"),
        (statistic("mean mass_ratio", HEAVY), "isotropic"),
        (statistic("correlation mass_ratio chi_eff"), "symmetric"),
    ],
)
def test_a_null_that_keeps_the_effect_is_refused(asked, kind):
    with pytest.raises(
        gwcensus.InputError, match="cannot test" if kind and "chi_p" not in asked.words else "no null lacks"
    ):
        null_for(asked, kind)


@pytest.mark.parametrize("text", ["std chi_eff", "mean chi_p", "mean mass_ratio", "quantile chi_eff 0.9"])
def test_the_product_null_makes_a_subpopulation_like_the_rest(text):
    edges = {axis: EDGES[axis] for axis in {"mass_1", text.split()[1]}}
    density = np.exp(2 * np.random.default_rng(1).normal(size=Grid(edges).shape))
    name, *words = text.split()
    heavy, whole = (Statistic(name, tuple(words), {}, known_population(edges, 1).region, box) for box in (HEAVY, {}))
    null = known_population(edges, null_for(heavy)[1](density))
    assert heavy.draws(null) == pytest.approx(whole.draws(null), rel=1e-4)


def test_a_cut_beside_a_feature_makes_no_peak():
    flat = known_population(EDGES, 1.0)
    asked = Statistic("peak", (), {"mass_1": (18, 55)}, flat.region, {"mass_1": (15, np.inf)})
    assert asked.draws(flat).item() == pytest.approx(0, abs=1e-5)
