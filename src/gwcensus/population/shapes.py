"""Statistics of binned distributions, one value for each posterior draw."""

import numpy as np
import xarray as xr
from scipy.special import rel_entr

from gwcensus.runtime.errors import InputError

DRAWS = ("chain", "draw")


def bin_axes(answer: xr.DataArray) -> list[str]:
    return [str(dim) for dim in answer.dims if f"{dim}_width" in answer.coords]


def midpoints(answer: xr.DataArray) -> np.ndarray:
    (axis,) = bin_axes(answer)
    return answer[f"{axis}_middle"].to_numpy()


def _selected_sizes(answer: xr.DataArray) -> xr.Variable:
    """The size of each bin's selected part."""
    size = answer["selected_share"].variable if "selected_share" in answer.coords else xr.Variable((), 1.0)
    for axis in bin_axes(answer):
        size = size * answer[f"{axis}_width"].variable
    return size


def per_unit(rates: xr.DataArray) -> xr.DataArray:
    size = _selected_sizes(rates)
    return rates / size.where(size > 0, 1)


def probabilities(pdf: xr.DataArray) -> xr.DataArray:
    """Each bin's share, from a density or a pdf."""
    shares = pdf * _selected_sizes(pdf)
    return (shares / shares.sum(bin_axes(pdf))).reset_coords(drop=True)


def _paired(first: xr.DataArray, second: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray, list[str]]:
    axes = bin_axes(first)
    if not axes or set(axes) != set(bin_axes(second)) or not all(np.array_equal(first[a], second[a]) for a in axes):
        raise InputError("js_divergence takes two answers of pdf on the same axes and bins. Give both the same edges.")
    return probabilities(first), probabilities(second), axes


def _bits_between(p: xr.DataArray, q: xr.DataArray, axes: list[str]) -> xr.DataArray:
    middle = (p + q) / 2
    return (rel_entr(p, middle) + rel_entr(q, middle)).sum(axes) / (2 * np.log(2))


def js_divergence(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
    """The Jensen-Shannon divergence between two answers of `pdf`, in bits: 0 if equal, 1 if disjoint."""
    return _bits_between(*_paired(first, second)).rename("js_divergence")


def js_noise(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
    """The divergence that uncertainty alone gives: that of the same draws, rescaled to a common median.

    Where only one of the two can have mergers, it keeps its own median.
    """
    p, q, axes = _paired(first, second)
    medians = p.median(DRAWS), q.median(DRAWS)
    both = (medians[0] > 0) & (medians[1] > 0)
    p, q = (
        v * (((medians[0] + medians[1]) / 2) / m.where(both)).fillna(1) for v, m in zip((p, q), medians, strict=True)
    )
    return _bits_between(p / p.sum(axes), q / q.sum(axes), axes).rename("js_noise")


def credible_band(answer: xr.DataArray, level: float = 0.9) -> xr.DataArray:
    """The lower limit, median and upper limit over the draws, along a new first dimension `quantile`."""
    if not 0 < level < 1:
        raise InputError(f"level={level:g}: give one between 0 and 1, such as 0.9.")
    return answer.astype(float).quantile([(1 - level) / 2, 0.5, (1 + level) / 2], DRAWS, skipna=False)


def fractional_uncertainty(answer: xr.DataArray, level: float = 0.9) -> xr.DataArray:
    """The width of the credible band over the size of its median; NaN where the median is zero."""
    low, median, high = (part.drop_vars("quantile") for part in credible_band(answer, level))
    return ((high - low) / abs(median).where(median != 0)).rename("fractional_uncertainty")


def log_normal_divergence(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Kullback-Leibler divergence between log-normals fitted to two sets of draws; NaN where both are zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        (mean, variance), (other_mean, other_variance) = (
            (np.log(v).mean((0, 1)), np.log(v).var((0, 1))) for v in (first, second)
        )
        return ((variance + (mean - other_mean) ** 2) / other_variance - 1 - np.log(variance / other_variance)) / 2


def inverse_cdf(rates: np.ndarray, edges: np.ndarray, probability: float) -> np.ndarray:
    above = np.cumsum(rates, axis=-1)
    wanted = probability * above[..., -1:]
    index = np.argmax(above >= wanted, axis=-1)[..., None]
    overshoot = (np.take_along_axis(above, index, -1) - wanted) / np.take_along_axis(rates, index, -1)
    return (edges[index + 1] - overshoot * np.diff(edges)[index])[..., 0]


def width_slope(rate: np.ndarray, first: np.ndarray, second: np.ndarray, position: np.ndarray) -> np.ndarray:
    """From each bin's rate, its first two moments of one parameter, and its first moment of the other."""
    mean, square, place = (
        np.divide(m, rate, out=np.zeros(rate.shape), where=rate > 0) for m in (first, second, position)
    )
    offset = place - position.sum(axis=-1, keepdims=True) / rate.sum(axis=-1, keepdims=True)
    return (rate * offset * np.sqrt(np.maximum(square - mean**2, 0))).sum(axis=-1) / (rate * offset**2).sum(axis=-1)


def has_extremum(pdf: xr.DataArray, limits: tuple[float, float], kind: str, contrast: float) -> np.ndarray:
    """Whether a bin centred in the range stands out, by `contrast`, from a bin on each side of it.

    The sides reach one bin beyond the range. Bins outside the selection or the support do not count as sides.
    """
    centres, values = midpoints(pdf), pdf.to_numpy()
    occupied = np.flatnonzero(values[0, 0] > 0)
    centres, heights = centres[occupied], np.log(values[..., occupied]) * (1 if kind == "peak" else -1)
    inside = np.flatnonzero((centres >= limits[0]) & (centres <= limits[1]))
    candidates = inside[(inside > 0) & (inside < len(centres) - 1)]
    if not len(candidates):
        valid = ", ".join(f"{centre:.3g}" for centre in centres[1:-1])
        raise InputError(
            f"a {kind} needs a bin centred in the range, with one on each side. Those centres are: {valid}."
        )
    first, last = max(inside[0] - 1, 0), inside[-1] + 2
    sides = [
        np.maximum(heights[..., first:i].min(axis=-1), heights[..., i + 1 : last].min(axis=-1)) for i in candidates
    ]
    return np.any(
        [heights[..., i] - side > np.log(contrast) + 1e-6 for i, side in zip(candidates, sides, strict=True)], axis=0
    )
