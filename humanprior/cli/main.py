"""The `humanprior` command. Each subcommand is a module with `configure` and `run`."""

import atexit
import gc
import importlib
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from humanprior import __version__
from humanprior.cli.inputs import input_paths, output_paths
from humanprior.core.errors import reported
from humanprior.core.findings import accept

# Modules of this package, in the order of --help. A module's docstring is its help text.
COMMANDS = (
    "fit",
    "apply",
    "predict",
    "evaluate",
    "compare",
    "consensus",
    "estimate",
    "prior",
    "conformalize",
    "threshold",
    "monitor",
    "show",
    "export",
    "init",
)


class _StoreOnce(Action):
    """argparse would keep only the last value of an option that is given twice."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, *_: Any) -> None:
        given = vars(args).setdefault("options_given", set())
        if self.dest in given and value != (earlier := getattr(args, self.dest)):
            parser.error(f"{self.option_strings[0]} takes one value, not {earlier} and {value}.")
        given.add(self.dest)
        setattr(args, self.dest, value)


def make_parser(names: Sequence[str] = COMMANDS) -> ArgumentParser:
    """The parser of these commands. Only their modules are imported."""
    description = "Turn a classifier's outputs into probabilities that match how people label."
    parser = ArgumentParser("humanprior", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in names:
        module = importlib.import_module(f"humanprior.cli.{name}")
        text = module.__doc__
        command = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        command.register("action", None, _StoreOnce)
        command.set_defaults(run=module.run, command=name)
        module.configure(command)
    return parser


def _run(args: Namespace) -> None:
    from humanprior.core.progress import showing_progress
    from humanprior.io.ownership import check_not_input

    for path in output_paths(args):
        check_not_input(path, input_paths(args))
    with showing_progress(args.command), accept(*getattr(args, "accept", None) or ()):
        args.run(args)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Imports make many objects and no garbage, so collecting seldom saves a fifth of their time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Slow imports happen inside this block, so that Ctrl-C during one prints no traceback.
    with reported():
        named = [name for name in arguments[:1] if name in COMMANDS]
        _run(make_parser(named or COMMANDS).parse_args(arguments))
