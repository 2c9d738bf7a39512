import pytest

from humanprior.calibrators.registry import make_calibrator
from humanprior.io.settings import read_yaml
from humanprior.stages.schema import Params
from humanprior.study.comparison import Comparison
from tests.helpers import ROOT

DEFAULTS = Comparison.from_params(None, "")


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
        ("tests/frozen/v1/params.yaml", ["pooled", "pooled-features", "temperature-bias"]),
    ],
)
def test_a_projects_whole_params_are_accepted_and_equal_the_defaults(path, newer_methods):
    expected = in_effect(DEFAULTS)
    for name in newer_methods:
        del expected["tune"]["methods"][name]
    assert in_effect(Comparison.from_params(read_yaml(ROOT / path), path)) == expected


def test_every_section_of_the_pipeline_is_known_and_may_be_empty():
    assert Comparison.from_params(dict.fromkeys(Params.model_fields), "") == DEFAULTS


def test_a_partial_section_keeps_its_other_defaults():
    found = Comparison.from_params({"split": {"seeds": [7]}, "theory": {"resamples": 5}}, "")
    expected = DEFAULTS.as_params()
    expected["split"]["seeds"], expected["theory"]["resamples"] = [7], 5
    assert found.as_params() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1, 2]", "mine.yaml holds a list"),
        ("[]", "mine.yaml holds a list"),
        ("seeds", "mine.yaml holds the single value 'seeds'"),
        ("sweep: {}", "section in mine.yaml: 'sweep'. Did you mean 'sweeps'?"),
        ("split: {seed: [1]}", "unknown key 'seed'. Did you mean 'seeds'?"),
        ("theory: [1]", "theory is [1]"),
    ],
)
def test_bad_params_get_a_clear_error(cli, files, text, message):
    (files / "mine.yaml").write_text(text)
    line = "compare --logits logits.npy --labels labels.npy --params mine.yaml --out report"
    assert message in cli(line, 2)
