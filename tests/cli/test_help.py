import re
import shlex
from importlib import import_module

import click
import pytest

COMMANDS = ["train", "linear", "predict", "scale", "info", "plot"]


def command_and_help(name):
    command = import_module(f"csvm.cli.{name}").command
    return command, command.get_help(click.Context(command, info_name=f"csvm-{name}"))


def flags_in(text):
    return set(re.findall(r"^  (?:-\w, )?(-[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_are_the_commands_own_and_parse(name):
    command, text = command_and_help(name)
    lines = re.findall(r"^  (csvm-.*)", text.partition("Examples:")[2], re.MULTILINE)
    assert len(lines) in (2, 3)
    for program, *arguments in map(shlex.split, lines):
        assert program == f"csvm-{name}"
        command.make_context(program, arguments)


def test_each_dialect_lists_its_own_flags_and_none_is_lost():
    (command, train), (_, linear) = map(command_and_help, ["train", "linear"])
    assert {"-B", "-R", "-C"} <= flags_in(linear) - flags_in(train)
    assert not flags_in(linear) & {"--kernel", "-g", "-d", "--clusters", "--paper", "--liblinear"}
    assert "nu-SVC" not in linear and "logistic" in linear
    options = [option for option in command.params if isinstance(option, click.Option)]
    assert all(set(option.opts) & flags_in(train + linear) for option in options)
