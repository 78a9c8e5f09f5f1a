import hashlib
import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from helpers import SMALL_GRID

import gwcensus


def test_the_folder_and_summary_hold_what_is_promised(small_fit):
    folder = small_fit.path.parent
    assert {p.name for p in folder.iterdir()} == {
        "result.nc",
        "summary.json",
        "report.html",
        "config.toml",
        "inputs.h5",
        "chains.npz",
        ".gwcensus",
    }
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["converged"], summary["events"], summary["bins"]) == (True, 40, 108)
    assert summary["diagnostics"].keys() >= {
        "min_ess_bulk",
        "max_rhat",
        "divergences",
        "draws",
        "gradient_evaluations",
        "variance",
    }
    assert 0 < summary["timing"]["sampling_cpu_s"] < summary["timing"]["cpu_s"]
    assert summary["timing"]["resumed_from_step"] == 0
    assert list(summary["hyperparameters"]) == ["mean", "amplitude", *(f"length_scale_{a}" for a in SMALL_GRID)]
    for marginal in summary["marginals"].values():
        assert len(marginal["edges"]) - 1 == len(marginal["p05"]) == len(marginal["p95"])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_xarray_and_arviz_read_the_result_by_themselves(small_fit):
    import arviz

    data = arviz.from_netcdf(small_fit.path)
    assert arviz.ess(data, var_names=["amplitude"])["amplitude"] > 200
    assert data.sample_stats["diverging"].dtype == bool
    with xr.open_datatree(small_fit.path) as tree:
        log_rate, bins, events = tree["posterior/log_rate"], tree["constant_data"], tree["observed_data"]
        assert dict(log_rate.sizes) == {"chain": 4, "draw": 250, "mass_1": 6, "mass_ratio": 3, "chi_eff": 6}
        assert (log_rate.encoding["dtype"], log_rate.encoding["chunksizes"]) == (np.int16, (1, 1, 6, 3, 6))
        for weight, name in (("volume", "rate"), ("vt", "expected_detections")):
            total = (np.exp(log_rate) * bins[weight]).sum(list(SMALL_GRID))
            assert total.to_numpy() == pytest.approx(tree["posterior"][name].to_numpy(), rel=1.1e-3)
        assert events["weight"].sum() == pytest.approx(40)
        assert events["event"][0] == "mock_0000"
        assert (tree.attrs["format_version"], tree.attrs["seed"]) == (1, 1)
        assert bins.attrs["cosmology"] == "Planck15_LAL"
        assert "jax" in json.loads(tree.attrs["versions"])
        source = small_fit.config.data.injections  # in the folder of whichever test process made the fit
        checksum = json.loads(tree.attrs["input_checksums"])[str(source.resolve())]
        assert checksum == hashlib.sha256(source.read_bytes()).hexdigest()


def test_a_newer_format_is_refused(small_fit, tmp_path):
    with h5py.File(shutil.copy(small_fit.path, tmp_path), "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(gwcensus.InputError, match="format 99"):
        gwcensus.open_result(tmp_path)


def test_queries_agree_with_the_stored_rates(small_fit):
    population, stored = small_fit.population, xr.load_dataset(small_fit.path, group="posterior")
    xr.testing.assert_allclose(population.rate(redshift=0.2), stored["rate"] * 1.2**2.7, rtol=1.1e-3)
    part = population.where(mass_ratio=(0.5, None)).where(mass_ratio=(0, 0.8)).rate()
    assert part.to_numpy() == pytest.approx(stored["rate_mass_ratio"][..., 1].to_numpy(), rel=1.1e-3)
    pdf = population.where(mass_1=(8, 44), chi_eff=(0, 1)).pdf("chi_eff", "mass_1")
    assert pdf.dims == ("chain", "draw", "chi_eff", "mass_1")
    assert (pdf * pdf.chi_eff_width * pdf.mass_1_width).sum(["chi_eff", "mass_1"]).to_numpy() == pytest.approx(1)


def test_a_fit_of_tables_in_memory_can_be_repeated_from_its_folder(odd_fit):
    summary, folder = odd_fit.summary, odd_fit.path.parent
    assert [event["samples"] for event in summary["per_event"]] == list(range(1500, 1100, -10))
    assert list(summary["hyperparameters"]) == ["mean", "amplitude", "length_scale_mass_1", "length_scale_redshift"]
    at_centre = odd_fit.population.rate(redshift=0.4).median().item()
    assert summary["marginals"]["redshift"]["p50"][1] == pytest.approx(at_centre, rel=0.05)
    assert gwcensus.fit(folder / "config.toml", out=folder).summary == summary


def test_help_imports_no_heavy_library():
    code = "import sys, gwcensus.cli; assert not {'numpy', 'jax', 'pydantic', 'matplotlib'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_no_global_jax_setting_is_changed(small_fit):
    import jax

    import gwcensus.population.chain  # noqa: F401

    assert not jax.config.jax_enable_x64
