"""A stored sample comes back whole."""

from dataclasses import fields, replace

import numpy as np
import pytest

from humanprior.core.findings import quietly
from humanprior.crowd.intake import make_sample
from humanprior.data.sample import Outputs, Sample
from humanprior.io.samples import read_sample, write_sample
from tests.crowd.world import crowd_world


def plain(value):
    if hasattr(value, "toarray"):
        return value.toarray()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if hasattr(value, "__dataclass_fields__"):
        return plain(vars(value))
    return value[:] if hasattr(value, "chunks") else value


@pytest.mark.parametrize("has_outputs", [False, True])
def test_every_field_of_a_sample_is_stored(tmp_path, has_outputs):
    world = crowd_world(n=400, each=4, planted=True)
    rows, logits = np.arange(400), np.asarray(world.logits)
    with quietly():
        sample = make_sample(
            world.logits,
            world.truth,
            votes=world.answers,
            features=2 * logits,
            opinions=[3 * world.logits],
            groups=rows // 2,
            sample_weight=1 + rows % 2,
            drop_unreliable=False,
        )
    unrated = np.where(rows % 7, sample.labels, -1)
    sample = replace(
        sample, labels=unrated, ids=rows.astype(str), severity=rows % 3, dropped=("x",)
    )
    if has_outputs:
        encoder = Outputs("encoder", None, logits, logits[:9], rows[:9])
        sample = sample.with_outputs({"net": Outputs.of_scores(logits), "eye": encoder})
    write_sample(tmp_path / "sample.zarr", sample)
    back = read_sample(tmp_path / "sample.zarr")
    for field in fields(Sample):
        np.testing.assert_equal(
            plain(getattr(back, field.name)), plain(getattr(sample, field.name))
        )
    assert [finding.code for finding in back.findings] == ["unreliable-annotators"]
    assert back.distribution("labels").sum() == np.count_nonzero(rows % 7)
