"""A stand-in for a detector network: what it measures, with errors like those of GWTC-3 events.

The data are five Gaussian numbers. Their widths depend only on numbers already observed, so the likelihood
is normalised, and detection is a cut on one of them: the observed signal-to-noise ratio.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gwcensus.physics.masses import chirp_mass, symmetric_mass_ratio

THRESHOLD = 9.0
PROJECTION_SHAPE = (2.0, 4.0)
"""Sky position and inclination scale the optimal signal by a Beta variable with these shapes."""

# Errors at a signal-to-noise ratio of 10, against ln(detector-frame chirp mass).
_LOG_CHIRP_MASS = np.linspace(np.log(0.5), np.log(2e4), 4000)
_LOG_CHIRP_ERROR = 1 / (1 / (0.005 * np.exp(2.2 * (_LOG_CHIRP_MASS - np.log(8.5)))) + 1 / 0.16)
# In this coordinate the chirp mass has an error of one, whatever its value.
_CHIRP_COORDINATE = -np.cumsum((np.gradient(_LOG_CHIRP_MASS) / _LOG_CHIRP_ERROR)[::-1])[::-1]
_ANCHORS = np.log([8.0, 20.0, 40.0, 80.0])
_ETA_ERROR = (0.045, 0.03, 0.025, 0.035)
_CHI_EFF_ERROR = (0.035, 0.12, 0.19, 0.28)
_CHI_EFF_PER_ETA = (-3.0, -1.5, 0.0, 0.0)  # light binaries trade mass ratio against aligned spin
_CHI_P_ERROR = 0.5


def projection(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.beta(*PROJECTION_SHAPE, count)


def snr_at_one_gpc(detector_mass_1: np.ndarray, mass_ratio: np.ndarray, chi_eff: np.ndarray) -> np.ndarray:
    """The optimal signal-to-noise ratio: an inspiral's, until the merger drops out of the band."""
    total = detector_mass_1 * (1 + mass_ratio) * np.exp(-0.4 * chi_eff)
    inspiral = 2.7 * chirp_mass(detector_mass_1, mass_ratio) ** (5 / 6)
    return inspiral * np.exp(0.12 * chi_eff) / (1 + (total / 230) ** 2)


def chirp_coordinate(detector_chirp_mass: np.ndarray) -> np.ndarray:
    return np.interp(np.log(detector_chirp_mass), _LOG_CHIRP_MASS, _CHIRP_COORDINATE)


def chirp_mass_at(coordinate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The detector-frame chirp mass, and its derivative by the coordinate; zero beyond the table."""
    mass = np.exp(np.interp(coordinate, _CHIRP_COORDINATE, _LOG_CHIRP_MASS))
    return mass, mass * np.interp(coordinate, _CHIRP_COORDINATE, _LOG_CHIRP_ERROR, left=0, right=0)


@dataclass(frozen=True)
class Errors:
    chirp: float
    eta: float
    aligned: float
    chi_p: float
    chi_eff_per_eta: float

    @classmethod
    def given(cls, snr: float, chirp: float) -> Self:
        """From the observed signal-to-noise ratio and the observed chirp coordinate."""
        log_mass, scale = np.interp(chirp, _CHIRP_COORDINATE, _LOG_CHIRP_MASS), 10 / snr
        eta, aligned, slope = (
            float(np.interp(log_mass, _ANCHORS, v)) for v in (_ETA_ERROR, _CHI_EFF_ERROR, _CHI_EFF_PER_ETA)
        )
        return cls(scale, scale * eta, scale * aligned, scale * _CHI_P_ERROR, slope)


@dataclass(frozen=True)
class Observation:
    """`aligned` measures chi_eff - chi_eff_per_eta * (eta - 1/4)."""

    snr: float
    chirp: float
    eta: float
    aligned: float
    chi_p: float

    @property
    def errors(self) -> Errors:
        return Errors.given(self.snr, self.chirp)


def observe(
    rng: np.random.Generator,
    snr: float,
    detector_mass_1: float,
    mass_ratio: float,
    chi_eff: float,
    chi_p: float,
) -> Observation:
    """The rest of the data of a source whose observed signal-to-noise ratio is `snr`."""
    q = np.asarray(mass_ratio)
    chirp = float(rng.normal(chirp_coordinate(chirp_mass(np.asarray(detector_mass_1), q)), 10 / snr))
    errors, eta = Errors.given(snr, chirp), float(symmetric_mass_ratio(q))
    aligned = rng.normal(chi_eff - errors.chi_eff_per_eta * (eta - 0.25), errors.aligned)
    return Observation(snr, chirp, rng.normal(eta, errors.eta), aligned, rng.normal(chi_p, errors.chi_p))
