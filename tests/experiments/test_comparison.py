import numpy as np
import pandas as pd
import pytest

from humanprior import InputError, load
from humanprior.calibrators.registry import make_calibrator
from humanprior.io.settings import read_yaml, validate
from humanprior.paper.theory import TheoryTables
from humanprior.stages.schema import Params
from humanprior.study.comparison import Comparison
from tests.helpers import ROOT

DEFAULTS = Comparison()


def in_effect(comparison):
    """A method's setting is the same whether it is written out or left to the constructor."""
    params = comparison.as_params()
    for entry in params["tune"]["methods"].values():
        entry["settings"] = make_calibrator(entry["method"], **entry["settings"]).get_params()
    return params


@pytest.mark.parametrize(
    ("path", "newer_methods"),
    [
        ("params.yaml", []),
        (
            "tests/frozen/v1/params.yaml",
            ["pooled", "pooled-features", "temperature-bias", "ordered-logit"],
        ),
    ],
)
def test_a_projects_whole_params_are_accepted_and_equal_the_defaults(path, newer_methods):
    expected = in_effect(DEFAULTS)
    for name in newer_methods:
        del expected["tune"]["methods"][name]
    assert in_effect(validate(Comparison, read_yaml(ROOT / path), path)) == expected


def test_every_section_of_the_pipeline_is_known_and_may_be_empty():
    assert validate(Comparison, dict.fromkeys(Params.model_fields), "") == DEFAULTS


def test_a_partial_section_keeps_its_other_defaults():
    found = validate(Comparison, {"split": {"seeds": [7]}, "consensus": {"items": 55}}, "")
    expected = DEFAULTS.as_params()
    expected["split"]["seeds"], expected["consensus"]["items"] = [7], 55
    assert found.as_params() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1, 2]", "the top level is ["),
        ("[]", "the top level is ["),
        ("seeds", "the top level is 'seeds'"),
        ("sweep: {}", "unknown key 'sweep'. Did you mean 'sweeps'?"),
        ("split: {seed: [1]}", "unknown key 'seed'. Did you mean 'seeds'?"),
        ("timing: [1]", "timing is [1]"),
    ],
)
def test_bad_params_get_a_clear_error(cli, files, text, message):
    (files / "mine.yaml").write_text(text)
    line = "compare --logits logits.npy --labels labels.npy --params mine.yaml --out report"
    assert message in cli(line, 2)


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
def test_compare_ships_the_threshold_that_its_params_ask_for(cli, files):
    (files / "mine.yaml").write_text("{split: {seeds: [1]}, ship: {review_share: 0.25}}")
    cli("compare --logits logits.npy --labels labels.npy --params mine.yaml --quick --out report")
    rule = load(files / "report/calibrator.hpc")
    assert rule.predict_review(np.load(files / "logits.npy")).mean() == pytest.approx(0.25, abs=0.1)


def test_a_folder_that_lacks_a_needed_table_is_an_error(tmp_path):
    pd.DataFrame({"alpha": [0.5]}).to_parquet(tmp_path / "theorem_1.parquet")
    with pytest.raises(InputError, match="missing or unknown tables: lemmas"):
        TheoryTables.read(tmp_path)
