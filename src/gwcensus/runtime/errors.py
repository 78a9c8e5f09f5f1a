"""Failures that a user can mend. Each carries one message and the command's exit status."""

import difflib
from collections.abc import Iterable


class GwcensusError(Exception):
    """A failure that is reported as one message, without a traceback."""

    exit_status = 1


class InputError(GwcensusError, ValueError):
    """A bad file, setting or argument. The message names the cause and the mend."""

    exit_status = 2


class StorageError(GwcensusError):
    """An output could not be written; whatever was saved before is intact."""


class UntrustedResultWarning(UserWarning):
    """A fit's inputs are implausible, it did not converge, or its Monte Carlo sums are too noisy."""


class OutdatedModelWarning(UserWarning):
    """A result rests on an assumption that is no longer the default, because it misleads."""


class OutputWarning(UserWarning):
    """A command moved some files aside, or left one as it was, so that nothing would be lost."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a job, which can be resumed."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("interrupted; run the same command again to resume")
        self.exit_status = 128 + signal_number


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or else all of them."""
    options = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), options, n=1, cutoff=0.5):
        return f"Did you mean {options[nearest[0]]!r}?"
    return f"Choose from: {', '.join(list(options.values())[:30])}{', ...' if len(options) > 30 else '.'}"


def check_format_version(source: object, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(f"{source}: written in format {found}, but this gwcensus reads up to {newest}. Upgrade it.")
