"""The command line: thin commands over the workflows."""

import os

# Importing them adds them to the application.
from gwcensus.cli import commands, hosts_commands, result_commands, study_commands  # noqa: F401
from gwcensus.cli.common import app


def main() -> None:
    # Arrow's own allocator reserves a gigabyte of address space, which counts against a batch system's `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    app(prog_name="gwcensus")
