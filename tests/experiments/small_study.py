import pytest

from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Sample, no_scores
from humanprior.study.from_sample import tuned_from_sample
from humanprior.study.settings import Tuning
from humanprior.study.splits import Splitting, split_sample

METHODS = {"temperature": {"method": "temperature", "target": "both"}, "hpc": {"method": "hpc"}}
_NO_VOTES = {"method": "hpc-no-votes", "target": "labels", "prior": "proxy"}
WITH_NO_VOTES = METHODS | {"hpc-no-votes": _NO_VOTES | {"settings": {"confusion_share": 0.2}}}


def make_splits(labels, seeds, share, conformal_share, **more):
    sample = Sample(no_scores(len(labels)), labels, **more)
    return split_sample(
        sample, Splitting(seeds=seeds, conformal_share=conformal_share), share, True
    )


def small_study(data, labels=True):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        return tuned_from_sample(
            "small",
            make_sample(data.logits, data.labels if labels else None, votes=data.votes),
            target="votes",
            share=0.5,
            splitting=Splitting(seeds=[1, 2]),
            tuning=Tuning(methods=METHODS, max_accuracy_drop=1),
            groups={"first": ["0", "1"], "rest": ["2", "3", "4"]},
        )
