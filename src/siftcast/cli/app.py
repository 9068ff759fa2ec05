"""The table of commands, and the one place where failures become exit statuses."""

import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from siftcast.cli.terminal import note
from siftcast.core.errors import SiftcastError, UsageError

# The summaries stand here so that listing the commands imports none of them.
COMMANDS = {
    "demo": "Run real cycles on bundled data, through a regime change.",
    "forecast": "Forecast from a file, with no job and no database.",
    "backtest": "Score forecasts from past origins, beside seasonal naive and your own.",
    "init": "Write a job file from a look at the data.",
    "run": "Run one cycle of a job.",
    "serve": "Run jobs on their schedules, with the Prefect UI and the dashboard.",
    "replay": "Run the cycles that would have run between two times.",
    "reduce": "Study which variables a job needs.",
    "status": "Show whether each job's forecasts can be used.",
    "dashboard": "Serve the monitoring pages.",
    "report": "Write a job's report as one HTML file.",
    "explain": "Split a series' newest forecast into parts that add up to it.",
    "whatif": "Forecast a job under other future values, and store nothing.",
    "export": "Write a job's forecasts, totals, features or observations to a file.",
    "pin": "Hold a job on an earlier run's recipe.",
    "unpin": "Let a pinned job search again.",
    "rename": "Carry a job over to a new name.",
    "remove": "Delete a job with all that it stored.",
}
_MODULES = {"unpin": "pin", "rename": "jobs", "remove": "jobs"}
_LONG_LIVED = {"serve", "dashboard", "replay"}
_INTERRUPTED = 130


def build() -> App:
    app = App(
        name="siftcast",
        help="Forecasts that run unattended, and choose their variables again when the world changes.",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
        suppress_keyboard_interrupt=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"siftcast.cli.{_MODULES.get(name, name)}:{name}", name=name, help=summary, sort_key=place)
    return app


def call(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        return int(build()(arguments, exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        command = f"siftcast {arguments[0]}" if arguments and arguments[0] in COMMANDS else "siftcast"
        note(f"siftcast: {error}\nSee `{command} --help`.")
        return UsageError.exit_status
    except SiftcastError as error:
        note(f"siftcast: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        note("siftcast: interrupted")
        return _INTERRUPTED
    except Exception as error:
        from siftcast.core.outages import shortage

        if not (sentence := shortage(error)):
            raise
        note(f"siftcast: {sentence}")
        return SiftcastError.exit_status


def run() -> None:
    # Imports make a million objects that live for ever. Sweeping them again and again is a third of a small forecast.
    gc.set_threshold(50_000 if _LONG_LIVED & set(sys.argv[1:2]) else 1_000_000)
    try:
        status = call(sys.argv[1:])
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # spares the sweeps at exit
    sys.exit(status)


def _version() -> str:
    from importlib.metadata import version

    return version("siftcast")
