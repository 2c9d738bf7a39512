"""The `humanprior` command. Each subcommand is a module with `configure` and `run`."""

from argparse import ArgumentParser

from humanprior import __version__
from humanprior.cli import apply, compare, conformalize, evaluate, export, fit, init, prior, show
from humanprior.cli.inputs import input_paths
from humanprior.core.blocks import showing_progress
from humanprior.core.container import SAVED
from humanprior.core.ownership import check_output, protecting
from humanprior.errors import reported

_COMMANDS = (fit, apply, evaluate, compare, prior, conformalize, show, export, init)


def make_parser() -> ArgumentParser:
    description = "Turn a classifier's outputs into probabilities that match how people label."
    parser = ArgumentParser("humanprior", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, text = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        command.set_defaults(run=module.run, command=name)
        module.configure(command)
    return parser


def main(arguments: list[str] | None = None) -> None:
    args = make_parser().parse_args(arguments)
    with reported(), showing_progress(args.command), protecting(input_paths(args)):
        # Before the long work. The other commands know the kind of their output, and check it.
        if args.run in (fit.run, conformalize.run):
            check_output(args.out, SAVED)
        args.run(args)
