"""The command line: thin commands over the workflows."""

from gwcensus.cli import commands, result_commands  # noqa: F401  (importing them adds them to the application)
from gwcensus.cli.common import app


def main() -> None:
    app(prog_name="gwcensus")
