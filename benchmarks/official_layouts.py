"""Writes samples and injections in the layouts of the LVK's releases, for tests and benchmarks.

It shares no code with the readers, and takes its distances straight from astropy.
"""

import h5py
import numpy as np
from astropy.cosmology import FlatLambdaCDM, Planck15
from scipy.interpolate import CubicSpline

LAL = FlatLambdaCDM(H0=67.90, Om0=0.3065)
YEAR = 31_557_600
RUN_STARTS = {"o1": 1126051217, "o2": 1164556817, "o3": 1238166018, "o4a": 1368975618, "o4b": 1396969218}
SEARCHES = {
    "o3": ["cwb", "gstlal", "mbta", "pycbc_bbh", "pycbc_hyperbank"],
    "o4": ["cwb-bbh", "gstlal", "mbta", "pycbc"],
}
EUCLIDEAN = "PowerLaw(alpha=2, minimum=10, maximum=10000, name='luminosity_distance', unit='Mpc')"
SOURCE_FRAME = "bilby.gw.prior.UniformSourceFrame(minimum=10.0, maximum=2e4, cosmology='Planck15_LAL', unit='Mpc')"

_REDSHIFTS = np.geomspace(1e-4, 30, 3000)
distance = CubicSpline(_REDSHIFTS, LAL.luminosity_distance(_REDSHIFTS).value)
_volume_slope = CubicSpline(_REDSHIFTS, LAL.differential_comoving_volume(_REDSHIFTS).value)
_astropy_redshift = CubicSpline(Planck15.luminosity_distance(_REDSHIFTS).value, _REDSHIFTS)


def sampling_prior(table, kind):
    """The LVK's prior, in the coordinates of a `prior` column."""
    z = np.asarray(table["redshift"], float)
    in_redshift = distance(z) ** 2 * distance(z, 1) if kind == "euclidean" else _volume_slope(z) / (1 + z)
    return table["mass_1"] * (1 + z) ** 2 * in_redshift


def records(columns, width=0):
    """A compound array, padded with unused fields to `width`."""
    rows = len(next(iter(columns.values())))
    table = np.zeros(
        rows, [(name, float) for name in (*columns, *(f"unused_{i}" for i in range(width - len(columns))))]
    )
    for name, values in columns.items():
        table[name] = values
    return table


def measured_columns(table):
    """As PESummary and Bilby name them. The stored redshift follows astropy's Planck15, as in the O4 files."""
    m, q, z = table["mass_1"], table["mass_ratio"], table["redshift"]
    in_plane = [table[f"a_{body}"] * np.sqrt(1 - table[f"cos_tilt_{body}"] ** 2) for body in "12"]
    stored = _astropy_redshift(distance(z))
    return {
        "mass_1": m * (1 + z),
        "mass_2": m * q * (1 + z),
        "mass_ratio": q,
        "luminosity_distance": distance(z),
        "redshift": stored,
        "mass_1_source": m * (1 + z) / (1 + stored),
        "mass_2_source": m * q * (1 + z) / (1 + stored),
        **{name: table[name] for name in ("a_1", "a_2", "cos_tilt_1", "cos_tilt_2")},
        **{f"tilt_{body}": np.arccos(table[f"cos_tilt_{body}"]) for body in "12"},
        "chi_eff": (table["a_1"] * table["cos_tilt_1"] + q * table["a_2"] * table["cos_tilt_2"]) / (1 + q),
        "chi_p": np.maximum(in_plane[0], in_plane[1] * q * (3 + 4 * q) / (4 + 3 * q)),
        "log_prior": -30 * q,
    }


def write_pesummary(path, tables, distance_prior=EUCLIDEAN, width=0):
    """`tables` is by label. Mixed labels record no priors."""
    with h5py.File(path, "w") as file:
        file["history/creator"], file["version/pesummary"] = [b"test"], [b"1"]
        for label, table in tables.items():
            file[f"{label}/posterior_samples"] = records(measured_columns(table), width)
            if "Mixed" not in label:
                file[f"{label}/meta_data/meta_data/cosmology"] = [b"Planck15"]
                file[f"{label}/priors/analytic/luminosity_distance"] = [distance_prior.encode()]
    return path


def write_gwtc1(path, table):
    c = measured_columns(table)
    fields = {"luminosity_distance_Mpc": c["luminosity_distance"], "costheta_jn": c["a_1"]}
    for body in "12":
        fields |= {f"m{body}_detector_frame_Msun": c[f"mass_{body}"], f"spin{body}": c[f"a_{body}"]}
        fields[f"costilt{body}"] = c[f"cos_tilt_{body}"]
    with h5py.File(path, "w") as file:
        file["Overall_posterior"] = records(fields)
        file["IMRPhenomPv2_posterior"] = file["prior"] = records(fields)[:50]
    return path


def injection_columns(found, layout, runs, missed, seed=0):
    """Columns for the found rows, with weights far from 1, then `missed` rows that no search found."""
    rng, count = np.random.default_rng(seed), len(found["prior"])
    rows = np.append(np.arange(count), rng.integers(count, size=missed))
    c = {name: np.asarray(values, float)[rows] for name, values in found.items() if np.ndim(values)}
    is_found, run = np.arange(len(rows)) < count, rng.choice(runs, len(rows))
    weight, semianalytic = rng.uniform(0.3, 6, len(rows)), np.isin(run, ("o1", "o2"))
    time = np.select([run == name for name in RUN_STARTS], list(RUN_STARTS.values())) + rng.uniform(0, 1e7, len(rows))
    time[(run == "o3") & (rng.random(len(rows)) < 0.5)] += 1.9e7  # into O3b
    out = {
        "mass1_source": c["mass_1"],
        "mass2_source": c["mass_1"] * c["mass_ratio"],
        "z" if layout == "B" else "redshift": c["redshift"],
    }
    cartesian = polar = weight * c["prior"] / c["mass_1"]
    for body in "12":
        size, tilt, azimuth = c[f"a_{body}"], np.arccos(c[f"cos_tilt_{body}"]), rng.uniform(-np.pi, np.pi, len(rows))
        cartesian, polar = cartesian / (2 * np.pi * size**2), polar * np.sin(tilt) / (2 * np.pi)
        if layout != "C-polar":
            parts = np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)
            out |= {f"spin{body}{direction}": size * part for direction, part in zip("xyz", parts, strict=True)}
        if layout in ("B", "C-polar"):
            out |= {
                f"spin{body}_magnitude": size,
                f"spin{body}_polar_angle": tilt,
                f"spin{body}_azimuthal_angle": azimuth,
            }

    def false_alarm_rates(names, searched):
        finder = rng.integers(len(names), size=len(rows))
        loud = [is_found & (finder == index) for index in range(len(names))]
        return {
            n: np.where(searched, np.where(hit, rng.uniform(1e-3, 1, len(rows)), 1.5), np.inf)
            for n, hit in zip(names, loud, strict=True)
        }

    snr = np.where(is_found, rng.uniform(10.01, 14, len(rows)), 9.0)
    if layout == "A":
        rates = false_alarm_rates(SEARCHES["o3"], ~semianalytic)
        out |= {f"far_{name}": np.where(semianalytic, 0, far) for name, far in rates.items()}
        out |= {f"ifar_{name}": 1 / far for name, far in rates.items()} | {"pastro_cwb": -np.ones(len(rows))}
        out |= {"mass1": c["mass_1"] * (1 + c["redshift"]), "distance": distance(c["redshift"]), "gps_time": time}
        out |= {"name": run.astype("S2")} if semianalytic.any() else {}
        return out | {
            "optimal_snr_net": np.where(semianalytic, snr, 12),
            "sampling_pdf": cartesian,
            "mixture_weight": weight,
        }
    out |= {"weights": weight, "time_geocenter": time, "lnpdraw_inclination": np.full(len(rows), -0.7)}
    if layout == "B":
        names = [
            "mass1_source",
            "mass2_source_GIVEN_mass1_source",
            "z",
            *(f"spin{b}_{p}" for b in "12" for p in ("magnitude", "polar_angle")),
        ]
        out |= {f"lnpdraw_{name}": np.log(polar * (2 * np.pi) ** 2) / len(names) for name in names}
        out |= {f"lnpdraw_spin{body}_azimuthal_angle": np.full(len(rows), -np.log(2 * np.pi)) for body in "12"}
        return out | false_alarm_rates([f"{name}_far" for name in SEARCHES["o4"]], True) | {"observed_snr_net": snr + 5}
    spins = "_".join(name for name in out if name.startswith("spin"))
    out[f"lnpdraw_mass1_source_mass2_source_redshift_{spins}"] = np.log(polar if layout == "C-polar" else cartesian)
    if semianalytic.any():
        out["semianalytic_observed_phase_maximized_snr_net"] = np.where(semianalytic, snr, 0)
    for name in (name for name in runs if name[:2] in SEARCHES):
        out |= false_alarm_rates([f"{name}_{search}_far" for search in SEARCHES[name[:2]]], run == name)
        out[f"{name}_gstlal_p_astro"] = -np.ones(len(rows))
    return out


def write_injections(path, found, layout, runs=("o1", "o2", "o3"), missed=5000, width=0, repeats=1):
    """Layout A, B, C or C-polar. `repeats` writes the rows many times, for a file too large to hold."""
    columns = injection_columns(found, layout, runs, missed)
    total, seconds = float(found["total_generated"]) * repeats, found["analysis_time"] * YEAR
    with h5py.File(path, "w") as file:
        if layout == "A":
            for name, values in columns.items():
                file[f"injections/{name}"] = values
            for place in (file, file["injections"]):
                place.attrs.update(total_generated=total, analysis_time_s=seconds)
            return path
        table = records(columns, width)
        dataset = file.create_dataset("events", (repeats * len(table),), table.dtype)
        for index in range(repeats):
            dataset[index * len(table) : (index + 1) * len(table)] = table
        file.attrs.update(total_generated=total, total_analysis_time=seconds, num_accepted=7)
    return path


def release_file_name(event, catalog):
    if catalog in ("GWTC-2.1", "GWTC-3"):
        return f"IGWN-{'GWTC2p1' if catalog == 'GWTC-2.1' else 'GWTC3p0'}-v2-{event}_PEDataRelease_mixed_cosmo.h5"
    build = {"GWTC-4.0": "4p0-38214bd95_724", "GWTC-4.1": "4p1-18965dda8_5", "GWTC-5.0": "5p0-29ebe06b7_25"}[catalog]
    return f"IGWN-GWTC{build}-{event}-combined_PEDataRelease.hdf5"
