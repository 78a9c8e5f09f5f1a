"""The output folder of a fit: what it holds already, and which of that a new run can use."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gwcensus.config.files import load_config, to_toml
from gwcensus.config.schema import Config, DataConfig
from gwcensus.config.stored import LACKED_BY_VERSION_1, stored_config
from gwcensus.data import reduced
from gwcensus.population.checkpoint import CHECKPOINT_FOLDER, Checkpoint
from gwcensus.population.result import INPUTS_FILE, RESULT_FILE, Result
from gwcensus.population.segments import pack
from gwcensus.runtime.errors import InputError, check_format_version
from gwcensus.runtime.files import user_path, write_text
from gwcensus.runtime.output.analysis_folder import AnalysisFolder
from gwcensus.workflows.analysis import Analysis
from gwcensus.workflows.fit_identity import FitIdentity

CHECKPOINT_VERSION = 2
CONFIG_FILE, CHAINS_FILE, SUMMARY_FILE, REPORT_FILE = "config.toml", "chains.npz", "summary.json", "report.html"
_MARKER_FILE = f"{CHECKPOINT_FOLDER}/analysis.json"


class _Unfinished(NamedTuple):
    """What a checkpoint says of itself. `fingerprints` has its own first, then those of the runs that it continues."""

    fingerprints: list[str]
    config: Config | None


def _unfinished_fit(folder: Path) -> _Unfinished | None:
    try:
        marker = json.loads((folder / _MARKER_FILE).read_bytes())
        version, fingerprints = marker["format_version"], [marker["analysis"], *marker.get("continues", ())]
    except (OSError, ValueError, KeyError, TypeError):  # absent, or a file of the user's
        return None
    check_format_version(folder / CHECKPOINT_FOLDER, version, CHECKPOINT_VERSION)
    with suppress(OSError, ValueError):
        text = marker.get("configuration") or (folder / CONFIG_FILE).read_text(encoding="utf-8")
        return _Unfinished(fingerprints, stored_config(text, str(folder)))
    return _Unfinished(fingerprints, None)


def as_it_was_started(config: Config, out: str | Path) -> Config:
    """Let an unfinished fit of the first release resume: keys added since, if not stated, keep the values it had."""
    unfinished = _unfinished_fit(user_path(out))
    if unfinished is None or not (unfinished.config and unfinished.config.has_fixed_masses):
        return config
    earlier = {key: getattr(unfinished.config.model, key) for key in LACKED_BY_VERSION_1}
    unstated = {key: value for key, value in earlier.items() if key not in config.model.model_fields_set}
    return config.model_copy(update={"model": config.model.model_copy(update=unstated)})


class RunFolder:
    """A fit is finished once it has a result and no checkpoint. `in_memory` says that its data have no files."""

    def __init__(self, out: str | Path, analysis: Analysis, inputs: Iterable[Path], in_memory: bool) -> None:
        self._analysis, self._identity = analysis, FitIdentity.of(analysis.config, analysis.problem.catalogue.digest)
        self.fingerprint = self._identity.fingerprint
        self.output = AnalysisFolder(out, "fit", self.fingerprint, inputs)
        self._reads_own_inputs = self._inputs_are_in_place()
        self.config_text = to_toml(self._stored_settings(in_memory or self._reads_own_inputs))
        self._unfinished, self._result = _unfinished_fit(self.output.path), None
        with suppress(InputError):  # absent, damaged or not a fit's: the output folder says what is in the way
            self._result = Result(self.output.path / RESULT_FILE)

    def _stored_settings(self, naming_own_inputs: bool) -> Config:
        config = self._analysis.config
        if not naming_own_inputs:
            return config
        copy = Path(INPUTS_FILE)
        data = DataConfig(events=copy, injections=copy, check_plausibility=config.data.check_plausibility)
        return config.model_copy(update={"data": data})

    def _earlier_result(self) -> Result | None:
        """The folder's result, if it is of these chains, run for any length."""
        result = self._result
        return result if result and self._identity.continues(result.attributes["analysis"], result.config) else None

    def _earlier_checkpoints(self) -> list[str]:
        """The fingerprints of the folder's checkpoint, if it is of these chains."""
        found = self._unfinished
        return found.fingerprints if found and self._identity.continues(found.fingerprints[0], found.config) else []

    def finished(self, doubts: list[str]) -> Result | None:
        """Return the folder's result, if running this fit would add nothing to it."""
        if (result := self._earlier_result()) is None or result.summary.get("doubts", []) != doubts:
            return None
        fingerprint, summary = result.attributes["analysis"], result.summary
        if self._unfinished and self._unfinished.fingerprints[0] == fingerprint:  # stopped while its files were moved
            return None
        enough = (
            summary["converged"] and summary["diagnostics"]["min_ess_bulk"] >= self._analysis.config.sampler.target_ess
        )
        return result if enough or self._identity.matches(fingerprint) else None

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[Checkpoint]:
        """Hold the folder, and publish what the block stages. Even `overwrite` resumes a checkpoint of these chains."""
        result = self._earlier_result()
        continues = sorted({*self._earlier_checkpoints(), *([result.attributes["analysis"]] if result else [])})
        self._has_config = self._config_is_in_place()
        names = [RESULT_FILE, SUMMARY_FILE, REPORT_FILE, CHAINS_FILE, _MARKER_FILE]
        names += [] if self._has_config else [CONFIG_FILE]
        names += [] if self._reads_own_inputs or not self._analysis.sources else [INPUTS_FILE]
        with self.output.claimed(names, overwrite, continues, self._difference()):
            checkpoint = Checkpoint(self.output)
            if result and not (overwrite or self.output.holds(_MARKER_FILE)) and self.output.holds(CHAINS_FILE):
                checkpoint.restore(self.output.path / CHAINS_FILE, lambda *where: pack(result.log_rates(*where)))
            marker = {"format_version": CHECKPOINT_VERSION, "analysis": self.fingerprint, "continues": continues}
            marker["configuration"] = self.config_text
            self.output.save_work(_MARKER_FILE, json.dumps(marker).encode())
            self._stage_inputs()
            yield checkpoint
            self.output.finish(keep_work=False)

    @property
    def inputs_file(self) -> Path:
        """Where inputs.h5 is while the folder is claimed."""
        staged = self.output.staging / INPUTS_FILE
        return staged if staged.exists() else self.output.path / INPUTS_FILE

    def _stage_inputs(self) -> None:
        output, sources = self.output, self._analysis.sources
        if self._has_config:
            output.keep(CONFIG_FILE)
        else:
            write_text(output.staging / CONFIG_FILE, self.config_text)
        if self._reads_own_inputs or output.holds(INPUTS_FILE):
            output.keep(INPUTS_FILE)
        elif sources:
            cosmology = self._analysis.config.model.cosmology
            reduced.write_inputs(
                output.staging / INPUTS_FILE, sources.events, sources.injections, self.fingerprint, cosmology
            )
        if not (output.path / SUMMARY_FILE).exists():
            output.publish_early()

    def _config_is_in_place(self) -> bool:
        """Whether config.toml states this fit already, as it does if the fit was started from it."""
        with suppress(InputError):
            found = as_it_was_started(load_config(self.output.path / CONFIG_FILE), self.output.path)
            return to_toml(found) in (to_toml(self._analysis.config), self.config_text)
        return False

    def _inputs_are_in_place(self) -> bool:
        """Whether the data are all of the folder's own inputs.h5, and nothing else."""
        sources, own_copy = self._analysis.sources, (self.output.path / INPUTS_FILE).resolve()
        whole = sources is not None and not sources.left_out and len(sources.files) == 2
        return whole and all(path.resolve() == own_copy for path in self._analysis.files)

    def _difference(self) -> str:
        if self._result:
            return f"{self._identity.difference_from(self._result.config)} "
        if self._unfinished and self._unfinished.config:
            return f"{self._identity.difference_from(self._unfinished.config)} To finish it, fit its {CONFIG_FILE}. "
        return ""
