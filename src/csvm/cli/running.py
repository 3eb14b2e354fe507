"""How every command starts and ends: warnings, errors, signals and the exit status."""

import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import click

from csvm.base.cleanup import clean_up, undisturbed
from csvm.base.errors import CsvmError, CsvmWarning, TooLarge

SETTINGS = {"help_option_names": ["--help"], "max_content_width": 100}
version_option = click.version_option(package_name="csvm", message="csvm %(version)s")
# Those that people, terminals, limits and job schedulers end a process with.
_ENDING_SIGNALS = "SIGINT SIGTERM SIGHUP SIGQUIT SIGXCPU SIGALRM SIGUSR1 SIGUSR2"
_USUAL_WAY_OUT = "Lower --memory, -k, -m, --components or --jobs."
_FLAG = re.compile(r"(?<!ulimit )(?<![\w-])--?[a-z][a-z-]*")


def _end_on_signals() -> None:
    """A thread waits for them, as a handler would run only once a long library call was over."""
    numbers = {signal.Signals[name] for name in _ENDING_SIGNALS.split()}
    numbers = {number for number in numbers if signal.getsignal(number) == signal.SIG_DFL}

    def wait() -> None:
        number = signal.sigwait(numbers)
        clean_up()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)  # A shell leaves its loop only if the command dies of it.
        os._exit(128 + number)  # A container's first process is immune.

    signal.pthread_sigmask(signal.SIG_BLOCK, numbers)  # Later threads inherit this.
    try:
        threading.Thread(target=wait, daemon=True).start()
    except RuntimeError:  # There is no room for a thread.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


def _fill_closed_streams() -> None:
    """Keep files off their descriptors. Messages are dropped, but rows through `-` still fail."""
    for descriptor, wrong_way in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_RDONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, wrong_way)  # Takes the lowest free number, which is this one.
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115


def _tell(message: str) -> None:
    with suppress(OSError):  # No work is given up because nobody is listening.
        click.echo(message, err=True)


def _show_once() -> Callable[..., None]:
    shown: set[str] = set()

    def show(message: Warning | str, category: type, *where: Any, **more: Any) -> None:
        if issubclass(category, CsvmWarning) and str(message) not in shown:
            shown.add(str(message))
            _tell(f"WARNING: {message}")

    return show


def _way_out(command: click.Command, advice: str = _USUAL_WAY_OUT) -> str:
    """`advice`, or as much of it as names only options that the command's --help lists."""
    guide = getattr(command, "guide", None)
    own = {flag for one in command.params if not (guide and guide.hides(one)) for flag in one.opts}
    if own.issuperset(_FLAG.findall(advice)):
        return advice
    for text in (advice, _USUAL_WAY_OUT):
        all_lower = _FLAG.sub("", text).replace(",", "").split() == ["Lower", "or", "."]
        if all_lower and (flags := [flag for flag in _FLAG.findall(text) if flag in own]):
            return f"Lower {' or '.join(filter(None, [', '.join(flags[:-1]), flags[-1]]))}."
    return "Free some memory, or use a machine that has more."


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
        cause = error.format_message()
        message = f"{cause}{'' if cause.endswith(('.', '?', '?)')) else '.'} See {name} --help."
    except TooLarge as error:
        message = f"{error.cause} {_way_out(command, error.way_out)}"
    except CsvmError as error:
        message = str(error)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except MemoryError:
        message = f"out of memory. {_way_out(command)}"
    except OSError as error:
        message = f"{error.filename or 'standard output'}: {error.strerror}"
    _tell(f"ERROR: {message}")
    return 1


def run(command: click.Command, arguments: list[str] | None = None) -> NoReturn:
    """Run a command and leave at once: no thread is waited for, and nothing is torn down."""
    _fill_closed_streams()
    _end_on_signals()
    warnings.simplefilter("always", CsvmWarning)
    warnings.showwarning = _show_once()
    status = _status_of(command, sys.argv[1:] if arguments is None else arguments)
    with suppress(OSError):
        sys.stdout.flush()
    with undisturbed:  # A signal that is being dealt with has the last word.
        os._exit(status)
