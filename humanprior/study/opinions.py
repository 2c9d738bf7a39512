"""The second opinions of a study, which the method `pooled` adds to each backbone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from humanprior.core.blocks import one_blas_thread
from humanprior.core.types import Array
from humanprior.data.sample import Sample
from humanprior.errors import InputError, listing
from humanprior.study.probe import ProbeLogits, fit_probe
from humanprior.study.source import Source


def member_label(model: str, source: Source) -> str:
    """The row of the main table that scores a member by itself."""
    return f"{model} probe alone" if source.models[model] == "encoder" else f"{model} alone"


def member_logits(model: str, source: Source) -> Array:
    """A model's own logits. For an encoder, those of a probe on its training images."""
    if source.models[model] != "encoder":
        return np.asarray(source.arrays(model, "test_logits")[:])
    train, labels, test = (
        source.arrays(model, name) for name in ("train_features", "train_labels", "test_features")
    )
    if train is None or labels is None or test is None:
        raise InputError(
            f"study.opinions names the encoder {model}, whose probe needs its features of the "
            "training and the test images. Give it `splits: [test, train]`, or leave it out."
        )
    if unseen := [source.classes[i] for i in np.setdiff1d(range(len(source.classes)), labels[:])]:
        raise InputError(
            f"The probe on {model} in study.opinions has no training image of {listing(unseen)}. "
            "Raise train_images."
        )
    # Each stage fits it anew, and one thread gives them all the same digits.
    with one_blas_thread():
        return ProbeLogits(test, fit_probe(train[:], labels[:]))[:]


def with_opinions(backbone: str, sample: Sample, members: Mapping[str, Sample]) -> Sample:
    """A backbone is never its own second opinion."""
    others = {name: member.logits for name, member in members.items() if name != backbone}
    return replace(sample, opinions=tuple(others.values()), opinion_names=tuple(others))
