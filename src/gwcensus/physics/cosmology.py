"""Distances and volumes in a named flat cosmology, tabulated from astropy for speed."""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from gwcensus.physics.quadrature import piecewise_rule

DEFAULT_COSMOLOGY = "Planck15_LAL"
MAX_REDSHIFT = 100.0


class Cosmology:
    """Distances are in Gpc and volumes in Gpc^3, over the whole sky."""

    def __init__(self, name: str) -> None:
        import astropy.cosmology

        if name == "Planck15_LAL":
            model = astropy.cosmology.FlatLambdaCDM(H0=67.90, Om0=0.3065)
        else:
            model = getattr(astropy.cosmology, name)
        log_scale = np.linspace(0, np.log1p(MAX_REDSHIFT), 2000)
        redshift = np.expm1(log_scale)
        slope = model.hubble_distance.to_value("Gpc") * model.inv_efunc(redshift)
        self._comoving_slope = CubicSpline(redshift, slope)
        self._comoving_distance = self._comoving_slope.antiderivative()
        self._redshift = CubicSpline(self.luminosity_distance(redshift), redshift, extrapolate=False)

    def luminosity_distance(self, redshift: np.ndarray) -> np.ndarray:
        return (1 + redshift) * self._comoving_distance(redshift)

    def luminosity_distance_slope(self, redshift: np.ndarray) -> np.ndarray:
        """d(luminosity distance)/dz."""
        return self._comoving_distance(redshift) + (1 + redshift) * self._comoving_slope(redshift)

    def redshift(self, luminosity_distance: np.ndarray) -> np.ndarray:
        return self._redshift(luminosity_distance)

    def comoving_volume_slope(self, redshift: np.ndarray) -> np.ndarray:
        """dVc/dz."""
        return 4 * np.pi * self._comoving_distance(redshift) ** 2 * self._comoving_slope(redshift)

    def mergers_per_redshift(self, redshift: np.ndarray, kappa: float) -> np.ndarray:
        """Mergers per observer's year and unit redshift, for a rate of (1+z)^kappa per Gpc^3 and year."""
        return self.comoving_volume_slope(redshift) * (1 + redshift) ** (kappa - 1)

    def mergers_between(self, edges: np.ndarray, kappa: float) -> np.ndarray:
        """The integral of `mergers_per_redshift` over each bin."""
        nodes, weights = piecewise_rule(np.column_stack([edges[:-1], edges[1:]]), 48)
        return (self.mergers_per_redshift(nodes, kappa) * weights).sum(axis=-1)


@cache
def named_cosmology(name: str = DEFAULT_COSMOLOGY) -> Cosmology:
    return Cosmology(name)
