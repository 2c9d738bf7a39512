"""Second opinions in a study."""

from dataclasses import replace

import numpy as np
import pytest

from humanprior import InputError
from humanprior.data.sample import Outputs, Sample, no_scores
from humanprior.report.sections.evaluate import section
from humanprior.study.build import StudyDesign, build_study, member_logits
from humanprior.study.experiments import evaluate, shift
from humanprior.study.experiments.results import Results
from humanprior.study.prior_specs import build_priors
from humanprior.study.settings import Tuning
from humanprior.study.tuning import Tuned, plan, tune
from tests.experiments.small_study import METHODS, make_splits
from tests.helpers import simulate

HELD, TRAIN = simulate(300), simulate(200, seed=1)
EYE = Outputs("encoder", None, HELD.features, TRAIN.features, TRAIN.labels)
SOURCE = Sample(no_scores(300), HELD.labels, classes=tuple("abcde")).with_outputs(
    {"net": Outputs("backbone", HELD.logits), "eye": EYE}
)
TUNING = Tuning(methods=METHODS | {"pooled": {"method": "pooled"}})


def study_with(opinions):
    priors = {"near": {"kind": "centroid", "encoder": "eye"}}
    design = StudyDesign(
        name="s", priors=priors, main_prior="near", target="labels", opinions=opinions
    )
    splits = make_splits(HELD.labels, [1, 2], 0.5, 0.3)
    return build_study(design, SOURCE, splits, build_priors(design.priors, SOURCE, splits))


@pytest.mark.parametrize("opinions", [[], ["net"]])
def test_without_another_model_it_is_left_out(opinions):
    assert "study.opinions" in plan(study_with(opinions), TUNING)[1]["pooled"]


def test_the_probe_sees_no_held_out_label_and_needs_every_class():
    blind = replace(SOURCE, labels=np.zeros(300, int))
    np.testing.assert_array_equal(member_logits("eye", blind), member_logits("eye", SOURCE))
    with pytest.raises(InputError, match="no training image of f"):
        member_logits("eye", replace(SOURCE, classes=tuple("abcdef")))


@pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")
def test_the_ensemble_is_marked_beside_its_members_and_sits_out_the_shift(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    study = study_with(["net", "eye"])
    assert study.sample.opinion_names == ("eye",)
    variants, left_out = plan(study, TUNING)
    tuned = Tuned(study, {v.label: v for v in variants}, left_out, tune(study, variants))
    blocks = section(Results({"evaluate": evaluate.run(tuned)})).blocks
    tables = {block.name: block.data for block in blocks if not isinstance(block, str)}
    main, members = tables["main"].set_index("method"), tables["members"].set_index("member")
    assert members.index.tolist() == ["net", "eye probe"]
    assert main.nll["pooled (ensemble)"] < members.nll.min()
    assert members.nll["net"] == pytest.approx(main.nll["temperature on labels"])
    assert members.accuracy["eye probe"] == pytest.approx(main.accuracy["eye probe alone"])

    outputs = HELD.logits, HELD.features
    shifted = shift.Shifted("net", "made", ["fit0", "blur-1"], np.arange(300), lambda _: outputs)
    methods = set(shift.shift_results(tuned, shifted, 1, 0.9)[0].shift["method"])
    assert "hpc" in methods
    assert "pooled (ensemble)" not in methods
