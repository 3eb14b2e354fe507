"""How every command starts and ends: warnings, errors, signals and the exit status."""

import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import click

from csvm.base.errors import CsvmError, CsvmWarning

SETTINGS = {"help_option_names": ["--help"], "max_content_width": 100}
version_option = click.version_option(package_name="csvm", message="csvm %(version)s")


class _Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, frame: object) -> NoReturn:
    for repeated in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(repeated, signal.SIG_IGN)  # Let the clean-up finish.
    raise _Stopped(number)


def _show_once() -> Callable[..., None]:
    shown: set[str] = set()

    def show(message: Warning | str, category: type, *where: Any, **more: Any) -> None:
        if issubclass(category, CsvmWarning) and str(message) not in shown:
            shown.add(str(message))
            click.echo(f"WARNING: {message}", err=True)

    return show


def _status_of(command: click.Command, arguments: list[str]) -> int:
    name = os.path.basename(sys.argv[0])
    try:
        with command.make_context(name, arguments) as context:
            command.invoke(context)
        sys.stdout.flush()
        return 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
        return 1
    except click.UsageError as error:
        message = f"{error.format_message()} See {name} --help."
    except CsvmError as error:
        message = str(error)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except MemoryError:
        message = "out of memory. Use fewer rows, or lower -k, -m, --components or --jobs."
    except OSError as error:
        message = f"{error.filename or 'standard output'}: {error.strerror}"
    click.echo(f"ERROR: {message}", err=True)
    return 1


def run(command: click.Command, arguments: list[str] | None = None) -> NoReturn:
    """Run a command and leave at once: no thread is waited for, and nothing is torn down."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    warnings.simplefilter("always", CsvmWarning)
    warnings.showwarning = _show_once()
    try:
        status = _status_of(command, sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt as stopped:
        status = 128 + getattr(stopped, "number", signal.SIGINT)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
