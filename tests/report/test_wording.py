"""A report names its items, rows and inputs as the user knows them."""

from dataclasses import replace

import numpy as np
import pytest
from humanprior.stages.prepare import record_inputs
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from humanprior.core.findings import quietly
from humanprior.crowd.intake import make_sample
from humanprior.io.settings import read_yaml
from humanprior.pipeline.params import Paths
from humanprior.reader.datasets import Folders
from humanprior.report.contents import sections_of
from humanprior.report.document import Picture
from humanprior.report.drawing import look
from humanprior.study.experiments import evaluate, examples
from humanprior.study.experiments.results import Results
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting
from humanprior.vision.own_images import OwnImages
from tests.experiments.small_study import METHODS
from tests.helpers import simulate

ROWS, RATED = 400, 300


@pytest.fixture(scope="module")
def study():
    world = simulate(ROWS, 4)
    with quietly():
        sample = make_sample(world.logits, votes=world.votes * (np.arange(ROWS) < RATED)[:, None])
        ids = np.array([f"a/long/path/to/the/folder/img{row}.png" for row in range(ROWS)])
        tuned = tuned_from_sample(
            "model",
            replace(sample, ids=ids),
            target="votes",
            share=0.3,
            splitting=Splitting(seeds=[1]),
            tuning=Tuning(methods=METHODS),
            groups={},
        )
        return tuned, Results({"evaluate": evaluate.run(tuned), "examples": examples.run(tuned)})


def drawn(results, name):
    blocks = (block for section in sections_of(results) for block in section.blocks)
    next(x for x in blocks if isinstance(x, Picture) and x.name == name).draw(figure := Figure())
    return figure


def test_examples_are_titled_by_the_ends_of_their_ids(study):
    results = study[1]
    rows = results.need(examples.ExampleTables).examples.query("kind == 'gains'")["row"].unique()
    titles = [axes.get_title().split("\n")[0] for axes in drawn(results, "examples-gains").axes]
    assert [title.rpartition("/")[2] for title in titles] == [f"img{row}.png" for row in rows]


def test_the_first_chart_gives_each_method_its_own_colour_and_outlines_one(study):
    (axes,) = drawn(study[1], "recommendation").axes
    names = [x.get_text().replace("raw model", "uncalibrated") for x in axes.get_yticklabels()]
    bars = dict(zip(names, axes.patches, strict=True))
    assert all(to_hex(x.get_facecolor()) == look(name)["color"].lower() for name, x in bars.items())
    outlined = [name for name, bar in bars.items() if bar.get_edgecolor()[3]]
    assert outlined == [study[1].recommendation.method]


def test_without_labels_no_axis_speaks_of_a_true_class(study):
    texts = {text.get_text() for text in drawn(study[1], "prior").findobj(Text)}
    assert "Most voted class" in texts
    assert "True class" not in texts


def test_unrated_rows_are_not_counted(study):
    tuned, results = study
    scored = tuned.study.splits[1].scored
    assert results.about.scored_rows == np.sum(scored < RATED) < len(scored)
    assert results.about.calibration_rows + results.about.scored_rows == RATED


def test_a_folder_of_images_has_one_hash_that_follows_its_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Paths, "inputs", tmp_path)
    dataset, paths = OwnImages(kind="images", test="test", classes="names.txt"), Paths("own")
    (tmp_path / "names.txt").write_text("cat\ndog\n")

    def hashes(shade):
        for name, colour in {"cat": 0, "dog": shade}.items():
            (tmp_path / "test" / name).mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), colour).save(tmp_path / "test" / name / "a.png")
        record_inputs(paths, dataset, dataset.load_questions(Folders(tmp_path, tmp_path))[1])
        return {x["file"]: x["sha256"] for x in read_yaml(paths.data("inputs.json"))}

    first, again, edited = hashes(100), hashes(100), hashes(200)
    assert first == again
    assert list(first) == ["names.txt", "2 test images"]
    assert [name for name in first if first[name] != edited[name]] == ["2 test images"]
