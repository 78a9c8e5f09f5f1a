"""The command line: thin commands over the workflows."""

from gwcensus.cli.commands import app


def main() -> None:
    app(prog_name="gwcensus")
