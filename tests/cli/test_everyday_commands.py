import json
import subprocess
import sys

import numpy as np
import pytest

import humanprior
from tests.helpers import ROOT

BOTH = "--logits logits.npy --labels labels.npy --votes votes.npy"


@pytest.mark.usefixtures("on_seen_rows")
def test_fit_apply_and_evaluate_agree_with_python(cli, files, data):
    cli(f"fit {BOTH} --out model.hpc")
    cli("apply model.hpc --probs probs.npy --out out.npy")
    expected = humanprior.Auto().fit(data.logits, data.labels, votes=data.votes)
    np.testing.assert_allclose(np.load("out.npy"), expected.predict_proba(data.logits), atol=1e-9)
    printed = json.loads(cli(f"evaluate --calibrator model.hpc {BOTH} --json"))
    assert printed == humanprior.evaluate(
        data.logits, data.labels, votes=data.votes, calibrator=expected
    )
    assert printed["nll_human"] < json.loads(cli(f"evaluate {BOTH} --json"))["nll_human"]


def test_a_prior_is_a_saved_file_or_a_plain_array(cli, files, data):
    cli("prior --features features.npy --labels labels.npy --out p.prior")
    for name, expected in {
        "p.prior": humanprior.neighbour_prior(data.features, data.labels),
        "prior.npy": data.prior,
    }.items():
        cli(f"fit {BOTH} --prior {name} --set alpha=0.1 --set smoothing=0 --out model.hpc")
        np.testing.assert_allclose(humanprior.load("model.hpc").prior_, expected)


def changed(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


BAD_FILES = {
    "NaN": ("--logits", lambda d: changed(d.logits, (7, 2), np.nan), "nan at row 7, column 2"),
    "inf": ("--logits", lambda d: changed(d.logits, (1, 0), np.inf), "inf at row 1"),
    "all masked": ("--logits", lambda d: changed(d.logits, 3, -np.inf), "whole row is masked"),
    "probs as logits": ("--logits", lambda d: d.probs, "--probs"),
    "logits as probs": ("--probs", lambda d: d.logits, "--logits"),
    "not normalised": ("--probs", lambda d: d.probs / 2, "sums to 0.5"),
    "one column": ("--probs", lambda d: d.probs[:, 0], "single score"),
    "three axes": ("--logits", lambda d: d.logits[None], "shape (1, 600, 5)"),
    "pickle": ("--logits", lambda d: np.array([{}]), "pickles are never loaded"),
    "short": ("--labels", lambda d: d.labels[:-1], "599 rows"),
    "out of range": ("--labels", lambda d: changed(d.labels, 4, 9), "9 at row 4"),
    "negative": ("--labels", lambda d: changed(d.labels, 4, -1), "-1 at row 4"),
    "fraction": ("--labels", lambda d: changed(d.labels, 4, 0.5), "0.5 at row 4"),
    "from one": ("--labels", lambda d: d.labels + 1, "count from 1"),
    "narrow votes": ("--votes", lambda d: d.votes[:, :4], "(600, 4)"),
    "negative votes": ("--votes", lambda d: changed(d.votes, (2, 1), -3), "-3 at row 2"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_input_names_the_file_and_the_value(cli, files, data, case):
    flag, make, message = BAD_FILES[case]
    np.save("bad.npy", make(data))
    other = "--logits logits.npy" if flag in ("--labels", "--votes") else "--labels labels.npy"
    error = cli(f"fit {flag} bad.npy {other} --method temperature --out model.hpc", 2)
    assert "bad.npy" in error
    assert message in error
    assert not (files / "model.hpc").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit --logits nothing.npy --labels labels.npy", "nothing.npy"),
        (f"fit {BOTH} --probs probs.npy", "not both"),
        ("fit --logits logits.npy", "labels, votes or both"),
        ("fit --logits logits.npy --labels labels.npy --method hpc", "needs a prior"),
        ("fit --logits logits.npy --labels labels.npy --target votes", "no votes were given"),
        (f"fit {BOTH} --method temprature", "Did you mean 'temperature'"),
        (f"fit {BOTH} --set alpah=1", "Did you mean 'alpha'"),
        (f"fit {BOTH} --set alpha=2", "alpha is 2"),
        (f"fit {BOTH} --prior votes.npy", "K×K"),
        ("apply logits.npy --logits logits.npy", "not a saved calibrator"),
    ],
)
def test_bad_usage_is_explained(cli, files, line, message):
    assert message in cli(f"{line} --out out.npy", 2)


def test_the_everyday_commands_never_import_torch(files):
    script = f"""
import sys
from humanprior.cli.main import main
main("fit {BOTH} --out m.hpc".split())
main("apply m.hpc --logits logits.npy --out o.npy".split())
for out in ("o.csv", "o.csv"):
    main(f"apply m.hpc --logits logits.npy --top-k 2 --out {{out}}".split())
main("evaluate --probs o.csv --labels labels.npy".split())
main("evaluate {BOTH}".split())
assert not {{"torch", "dvc", "pandas", "zarr"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env={"PYTHONPATH": str(ROOT)})
