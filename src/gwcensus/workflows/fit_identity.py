"""What makes two fits the same analysis: their data and all their settings, with the defaults filled in."""

import hashlib
import json
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from gwcensus.config.files import to_toml
from gwcensus.config.schema import Config
from gwcensus.config.stored import VERSION_1_SAMPLER, as_version_1_changes

_LENGTH_KEYS = ("target_ess", "max_gradients")


@dataclass(frozen=True)
class FitIdentity:
    """`data` is the digest of the samples and injections, so it does not matter where their files lie."""

    settings: dict[str, Any]
    data: str

    @classmethod
    def of(cls, config: Config, data: str) -> Self:
        settings = tomllib.loads(to_toml(config))
        return cls({key: value for key, value in settings.items() if key not in ("data", "cluster")}, data)

    @property
    def fingerprint(self) -> str:
        return _hashed([self.settings, self.data])

    def matches(self, fingerprint: str) -> bool:
        """Whether this release or the first one gives this analysis that fingerprint."""
        changes, selection = as_version_1_changes(self.settings), self.settings["model"]["selection"]
        # The first release kept an empty [model] if only the selection was stated there.
        forms: list[dict[str, Any]] = [changes, {"model": {}, **changes}]
        first_release = (_hashed([form, selection, self.data]) for form in forms)
        return fingerprint in (self.fingerprint, *first_release)

    def continues(self, fingerprint: str, stored: Config | None) -> bool:
        """Whether a stored fit differs from this one in at most its target and its budget."""
        # An unfinished fit of the first release has its settings only in a file that the user may have edited since.
        samplers = [self.settings["sampler"], VERSION_1_SAMPLER, *([stored.sampler.model_dump()] if stored else [])]
        lengths = product(*([(key, sampler[key]) for sampler in samplers] for key in _LENGTH_KEYS))
        others = (self.settings | {"sampler": self.settings["sampler"] | dict(length)} for length in lengths)
        return any(FitIdentity(settings, self.data).matches(fingerprint) for settings in others)

    def difference_from(self, stored: Config) -> str:
        """Say how a stored fit differs from this one, in a sentence."""
        here, there = dict(_flat(self.settings)), dict(_flat(self.of(stored, "").settings))
        keys = [key for key in here | there if here.get(key) != there.get(key) and not key.endswith(_LENGTH_KEYS)]
        if not keys:
            return "Its data are not these."
        changes = [f"{key} = {there.get(key, 'unset')} (here {here.get(key, 'unset')})" for key in keys[:4]]
        return f"It has {', '.join(changes)}{', and more' if len(keys) > 4 else ''}."


def _hashed(described: list) -> str:
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(value)
