"""The docs' examples run, and their references are complete."""

import re
import shlex

import pytest

import humanprior
from humanprior.calibrators.registry import METHODS
from humanprior.cli.main import main, make_parser
from humanprior.pipeline.schema import Params
from tests.helpers import ROOT

PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
}


def run_examples(text, names):
    """Python blocks, and the humanprior lines of sh blocks. A bash block is for reading only."""
    ran = 0
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
            ran += 1
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            command, *arguments = shlex.split(line, comments=True)
            assert command == "humanprior"
            main(arguments)
            ran += 1
    return ran


@pytest.mark.filterwarnings("ignore::humanprior.errors.CalibrationWarning")
def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    names = {}
    # The other pages use the files and names that the walk-through makes.
    assert run_examples(PAGES["walkthrough.md"], names) >= 8
    assert (
        sum(run_examples(text, names) for name, text in PAGES.items() if name != "walkthrough.md")
        >= 4
    )


def test_the_references_name_everything():
    commands = make_parser()._subparsers._group_actions[0].choices
    flags = {flag for parser in commands.values() for flag in parser._option_string_actions} - {
        "-h",
        "--help",
    }
    schema = Params.model_json_schema()
    keys = {
        key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", ())
    }
    wanted = {
        "command.md": {*commands, *flags},
        "api.md": humanprior.__all__,
        "methods.md": METHODS,
        "params.md": keys,
    }
    for page, words in wanted.items():
        assert [
            word
            for word in words
            if not re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", PAGES[page])
        ] == [], page


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target in re.findall(r"(?<!\\)\]\((?!https?:|#)([^)#]+)", text):
            assert (ROOT / ("" if name == "README.md" else "docs") / target).exists(), (
                name,
                target,
            )
