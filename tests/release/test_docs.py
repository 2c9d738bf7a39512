"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import humanprior
from docs import blocks, reference
from humanprior.calibrators.registry import METHODS
from humanprior.cli.main import main, make_parser
from humanprior.core.errors import InputError
from humanprior.paper.datasets.chaosnli import ChaosNli
from humanprior.stages.schema import Params
from tests.helpers import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
_, DOWNLOAD, STEPS, OFFLINE = re.split(
    r"\n## (?:1\.|2\.|With no network)", PAGES["docs/tutorial.md"]
)
JUDGES = "docs/judges.md"
# The other pages use the files and names that the tutorial makes.
GUIDE = "".join(text for name, text in PAGES.items() if name not in ("docs/tutorial.md", JUDGES))

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return tmp_path


def run_examples(text, names, skip=None):
    """Python blocks, and the humanprior lines of sh blocks. A bash block is for reading only."""
    ran = 0
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
            ran += 1
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            command, *arguments = shlex.split(line, comments=True)
            assert command == "humanprior"
            if arguments[0] != skip:
                main(arguments)
                ran += 1
    return ran


def test_the_examples_run_with_no_network(folder):
    names = {}
    assert run_examples(OFFLINE + STEPS, names, skip="compare") >= 10
    assert names["figures"]["nll_human"] < names["figures"]["raw_nll_human"]
    assert np.allclose(pd.read_csv("probs.csv", index_col="id"), names["probs"], atol=1e-5)
    assert run_examples(GUIDE, names) >= 12
    ids, labels = names["val"], names["labels"]
    right = (names["found"].items["label"] == labels[ids]).mean()
    assert right > (names["logits"].loc[ids].idxmax(axis=1) == labels[ids]).mean() + 0.03


def test_the_page_on_judges_runs_and_corrects_both_models(folder):
    names = {}
    assert run_examples(PAGES[JUDGES], names) == 10
    found, truth = names["found"], names["passes"].mean()
    assert found["low"][1] < truth < found["high"][1] < found["model_share"][1]
    chances = pd.read_csv("chances.csv")["pass"].groupby(names["lenient"]).mean()
    assert chances[False] < 0.1
    rated = names["items"].set_index("id").loc[names["rated"].index].query("verdict == 'pass'")
    assert chances[True] == pytest.approx((rated["rating"] == "pass").mean(), abs=0.03)
    tags = pd.read_csv("tags.csv", index_col="id")
    assert np.allclose(tags, names["chances"], atol=1e-4)
    assert np.abs(tags.to_numpy() - 1 / (1 + np.exp(-names["odds"][300:]))).mean() < 0.04


def downloads():
    """The pipeline's own entry for each address in the tutorial."""
    home = re.search(r"DATA=(\S+)", DOWNLOAD)[1]
    pinned = {source.url: source for source in ChaosNli(kind="chaosnli").sources()}
    return [pinned[home + path] for path in re.findall(r"curl -fO \$DATA(\S+)", DOWNLOAD)]


def test_the_tutorial_downloads_the_files_that_the_pipeline_pins():
    assert len(downloads()) == 3


@pytest.mark.slow
def test_the_tutorial_runs_on_real_votes(folder, mirror):
    for source in downloads():
        shutil.copy(mirror / source.name, folder)
    names = {}
    run_examples(DOWNLOAD + STEPS, names)
    assert names["figures"]["nll_human"] < 0.75 * names["figures"]["raw_nll_human"]
    assert (folder / "report/calibrator.hpc").exists()
    assert (folder / "model.onnx").exists()
    run_examples(GUIDE, names)


def test_the_readme_shows_the_tutorials_commands():
    shown = re.findall(r"^humanprior .* --out .*", PAGES["README.md"], re.MULTILINE)
    assert len(shown) == 2
    assert set(shown) <= set(STEPS.splitlines())


@pytest.mark.parametrize("name", reference.BLOCKS)
def test_the_reference_is_current(name):
    is_current = blocks.read_block(reference.PAGE, name) == reference.BLOCKS[name]()
    assert is_current, "Run: python -m docs.reference"


def test_the_manual_names_everything():
    commands = make_parser()._subparsers._group_actions[0].choices
    flags = {flag for parser in commands.values() for flag in parser._option_string_actions}
    schema = Params.model_json_schema()
    keys = {
        key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", ())
    }
    wanted = {
        "docs/reference.md": {*commands, *flags, *humanprior.__all__, *keys} - {"-h", "--help"},
        "docs/methods.md": METHODS,
    }
    for page, words in wanted.items():
        assert [
            word
            for word in words
            if not re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", PAGES[page])
        ] == [], page


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"(?<!\\)\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            path = (ROOT / name).parent / target if target else ROOT / name
            assert path.exists(), (name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
                assert anchor in slugs, (name, target, anchor)


def test_a_generated_block_replaces_only_itself(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- a -->\nold\n<!-- /a -->\nafter\n")
    blocks.write_block(page, "a", "new \\1")
    assert page.read_text() == "before\n<!-- a -->\n\nnew \\1\n\n<!-- /a -->\nafter\n"
    with pytest.raises(InputError, match="<!-- b -->"):
        blocks.write_block(page, "b", "lost")
