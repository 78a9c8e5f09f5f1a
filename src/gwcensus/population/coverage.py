"""Refuse a model that reaches where no injection was drawn: nothing there says what would be detected.

Found injections fade away where the detectors lose sensitivity. Where the draw ends, they stop abruptly.
"""

from collections.abc import Iterator

import numpy as np

from gwcensus.physics.masses import chirp_mass
from gwcensus.physics.spin_prior import probability_below
from gwcensus.population.grid import MASS_AXES, SPIN_AXES
from gwcensus.population.injection_sums import InjectionSums
from gwcensus.population.support import Support
from gwcensus.runtime.errors import InputError

Range = tuple[float, float]
_NEAREST, _FURTHER = 50, 500  # the injections beside a gap that give their density there, and further from it
_GAP_OVER_SPAN = 2  # so the gap would hold a hundred injections
_LEVEL_DENSITY = 0.2  # the first span over the second is 0.11 at an even density, and 0.4 or more where it fades
_TOLERATED_WIDTH, _TOLERATED_SHARE = 0.015, 0.025  # of a parameter's range; of a fixed distribution
# Sensitivity never fades to nothing at these ends, so a smooth selection function may not be continued past them.
_FIRM_ENDS = {"mass_1": (0, 1), "mass_2": (0,)}
_REDSHIFTED = ("mass_1", "chirp_mass", "total_mass")
_TYPICAL_RATIO = np.array([0.7])


def check_coverage(sums: InjectionSums) -> None:
    injections, support = sums.injections, sums.support
    reach, grid, values = _reach(support), support.grid, _values(sums)

    def refuse(name: str, reason: str, at_low_end: bool = False) -> InputError:
        return InputError(
            f"{injections.source}: the model reaches {name} = {reach[name][0]:.4g} to {reach[name][1]:.4g}, but "
            f"{reason}; found injections cover {name} = {values[name].min():.4g} to {values[name].max():.4g}. "
            f"{_mend(name, support, at_low_end)}"
        )

    for limited, limit in injections.draw_limits.items():
        side, name = limited.split("_", 1)
        if reach[name][0] < limit * (1 - 1e-9) if side == "min" else reach[name][1] > limit * (1 + 1e-9):
            raise refuse(name, f"injections were drawn only {'down' if side == 'min' else 'up'} to {limit:g}")
    if not sums.found:
        raise refuse("mass_1", "no found injection lies inside it")
    for axis in (axis for axis in MASS_AXES if axis in grid.axes):
        edges = grid.edges[axis]
        allowed = np.flatnonzero(grid.marginal(support.volume, axis))
        counts = grid.marginal(sums.vt.reshape(grid.shape), axis)
        for outer in (allowed[0], allowed[-1]):
            if not counts[outer]:
                raise refuse(axis, f"its bin from {edges[outer]:.4g} to {edges[outer + 1]:.4g} has no injection")
    for name, found in values.items():
        for gap in _uncovered(name, np.sort(found), reach[name], grid.axes):
            # If the file says that the draw went further, even a sharp horizon is the detector's.
            if name == "redshift" and gap[1] == reach[name][1] and "max_redshift" in injections.draw_limits:
                continue
            reason = f"the injections stop short of that, with none from {gap[0]:.4g} to {gap[1]:.4g}"
            raise refuse(name, reason, at_low_end=gap[0] == reach[name][0])


def _values(sums: InjectionSums) -> dict[str, np.ndarray]:
    """Return every parameter of the sampled injections that is known, whether or not it is an axis."""
    sample = sums.sample
    values = {name: getattr(sample, name) for name in (*MASS_AXES, "redshift")} | dict(sample.components)
    values |= {name: getattr(sample, name) for name in SPIN_AXES if not np.isnan(getattr(sample, name)[0])}
    values |= {"chirp_mass": chirp_mass(sample.mass_1, sample.mass_ratio), "total_mass": sample.mass_1 + sample.mass_2}
    return values | {f"detector-frame {name}": values[name] * (1 + sample.redshift) for name in _REDSHIFTED}


def _reach(support: Support) -> dict[str, Range]:
    """Return the range of each parameter over the allowed region."""
    reach, redshifts = support.extent() or {}, support.edges("redshift")
    reach["total_mass"] = reach["mass_1"][0] + reach["mass_2"][0], reach["mass_1"][1] + reach["mass_2"][1]
    stretch = 1 + redshifts[[0, -1]]
    reach |= {
        f"detector-frame {name}": (reach[name][0] * stretch[0], reach[name][1] * stretch[1]) for name in _REDSHIFTED
    }
    components = {f"{name}_{body}": (low, 1.0) for name, low in (("a", 0.0), ("cos_tilt", -1.0)) for body in "12"}
    return reach | components | {"redshift": (redshifts[0], redshifts[-1])}


def _uncovered(name: str, ordered: np.ndarray, reach: Range, axes: tuple[str, ...]) -> Iterator[Range]:
    """Yield the stretches of a parameter's range in which no injection was drawn, and that matter."""
    scale = np.log if name.endswith(("mass", "mass_1", "mass_2")) else np.log1p if name == "redshift" else np.asarray
    ends, points = np.concatenate([reach[:1], ordered.clip(*reach), reach[1:]]), scale(ordered)
    widths, whole = np.diff(scale(ends)), np.ptp(scale(np.array(reach)))
    for index in np.argsort(-widths)[:5]:  # the gap below injection number `index`
        gap, end = (float(ends[index]), float(ends[index + 1])), {0: 0, len(ordered): 1}.get(index)
        sides = points[:index][::-1], points[index:]
        share = _reference_share(name, gap, axes)
        if end in _FIRM_ENDS.get(name, ()):
            missing = any(_stops_abruptly(side, widths[index], may_fade=False) for side in sides)
        elif name in axes or share is None:
            missing = widths[index] > _TOLERATED_WIDTH * whole and any(_stops_abruptly(s, widths[index]) for s in sides)
        else:
            missing = share > _TOLERATED_SHARE and any(_stops_abruptly(side, widths[index]) for side in sides)
        # Spins change the sensitivity only a few times over, so even a gradual end of theirs is the draw's.
        if "mass" not in name and share is not None:
            missing |= share > _TOLERATED_SHARE and share * len(ordered) > _GAP_OVER_SPAN * _NEAREST
        if missing:
            yield gap


def _stops_abruptly(beside: np.ndarray, width: float, may_fade: bool = True) -> bool:
    """Whether the injections beside a gap, nearest first, are so dense that it should hold many."""
    if len(beside) <= _FURTHER:
        return False
    near, far = abs(beside[_NEAREST] - beside[0]), abs(beside[_FURTHER] - beside[_NEAREST])
    return width > _GAP_OVER_SPAN * near + 1e-6 and not (may_fade and near > _LEVEL_DENSITY * far)


def has_sharp_top(values: np.ndarray) -> bool:
    """Whether the highest values stop abruptly, as they do at a limit of the draw."""
    return _stops_abruptly(np.sort(np.log(values))[::-1], np.inf)


def _reference_share(name: str, gap: Range, axes: tuple[str, ...]) -> float | None:
    """Return the share of a parameter's fixed distribution that lies in a gap, or None if it has no such one."""
    if name in SPIN_AXES:
        spins = {"chi_eff": np.array([-1.0, 1.0]), "chi_p": np.array([0.0, 1.0])} | {name: np.array(gap)}
        corners = probability_below(spins["chi_eff"][:, None], spins["chi_p"], _TYPICAL_RATIO[:, None, None])
        return float(np.diff(np.diff(corners, axis=1), axis=2).item())
    if name.startswith(("a_", "cos_tilt_")):
        return (gap[1] - gap[0]) / (1 if name.startswith("a_") else 2)
    if name == "mass_ratio" and not {"mass_ratio", "mass_2"} & set(axes):
        return gap[1] ** 2 - gap[0] ** 2  # close enough to the fixed pairing
    return None


def _mend(name: str, support: Support, at_low_end: bool) -> str:
    axes = support.grid.axes
    if name.startswith("detector-frame"):
        action = (
            "Check that their masses are in the source frame. If they are, narrow grid.mass_1 or model.max_redshift"
        )
    elif name == "redshift" and not at_low_end:
        action = "Lower model.max_redshift" + (" or narrow grid.redshift" if name in axes else "")
    elif name == "mass_2":
        action = "Raise model.min_secondary_mass, or narrow [grid]"
    elif name in ("chirp_mass", "total_mass"):
        action = "Narrow grid.mass_1"
    elif name in (*MASS_AXES, *SPIN_AXES, "redshift"):
        action = f"Narrow grid.{name}" if name in axes else f"Make {name} an axis that keeps to that range"
    else:
        return "Spins are taken to fill their whole range, so use injections that cover it."
    return f"{action}, or use injections that cover it."
