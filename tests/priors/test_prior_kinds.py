import json

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import kendalltau
from sklearn.preprocessing import normalize

import humanprior
from humanprior import (
    InputError,
    Prior,
    compare_priors,
    control_prior,
    human_prior,
    hybrid_prior,
    weighted_prior,
)
from humanprior.metrics.ranking import ranking_change
from tests.pipeline.project import Project


def test_the_hybrid_trusts_a_class_by_its_votes():
    prior = hybrid_prior([[2, 1, 0], [0, 9, 0]], [0, 1], np.full((3, 3), 1 / 3), kappa=3)
    np.testing.assert_allclose(prior, [[1 / 2, 1 / 3, 1 / 6], [1 / 12, 5 / 6, 1 / 12], [1 / 3] * 3])


def test_item_weighting_by_hand():
    prior = weighted_prior([[4, 0], [1, 1], [0, 2]], [0, 0, 1])
    np.testing.assert_allclose(prior.matrix[0], np.array([1.25, 0.25]) / 1.5)


def test_age_weighting_halves_at_the_half_life():
    table = {"item": [0, 0, 1], "label": [0, 1, 1], "age_days": [5, 35, 5]}
    prior = weighted_prior(table, [0, 1], weighting="age", half_life_days=30)
    np.testing.assert_allclose(prior.matrix[0], [2 / 3, 1 / 3])
    with pytest.raises(InputError, match="needs the time"):
        weighted_prior([[1, 0], [0, 1]], weighting="age")


def test_annotator_weighting_discounts_a_random_clicker(data):
    guesses = np.random.default_rng(0).integers(0, 5, 600)
    table = {
        "item": np.tile(np.arange(600), 4),
        "label": np.r_[np.tile(data.labels, 3), guesses],
        "annotator": np.repeat(list("abcd"), 600),
    }
    weighted = weighted_prior(table, data.labels, weighting="annotator")
    # The careful three agree with (2 + 1/5)/3 of the others, and the clicker with 1/5.
    assert weighted.matrix.diagonal().mean() == pytest.approx((2.2 + 0.04) / 2.4, abs=0.01)


def test_controls(data):
    like = human_prior(data.votes, data.labels)
    np.testing.assert_allclose(control_prior("uniform", 5), 0.2)
    np.testing.assert_array_equal(control_prior("identity", like), np.eye(5))
    diagonal = control_prior("diagonal", like).matrix
    np.testing.assert_allclose(diagonal.diagonal(), like.matrix.diagonal())
    assert np.ptp(diagonal[0, 1:]) == 0
    shuffled = control_prior("shuffled", like).matrix
    assert sorted(shuffled.ravel()) == sorted(like.matrix.ravel())
    assert (shuffled.diagonal() != like.matrix.diagonal()).all()
    assert not np.allclose(control_prior("random", 5), control_prior("random", 5, seed=1))


def test_the_diagonal_hides_how_unlike_two_priors_are():
    first, second = (0.95 * np.eye(8) + 0.05 * np.roll(np.eye(8), step, axis=1) for step in (1, 3))
    found = compare_priors(first, second)
    assert found["correlation"] > 0.99
    assert found["off_diagonal_correlation"] == pytest.approx(-1 / 6)
    assert found["frobenius"] == pytest.approx(0.05 * 4)
    same = compare_priors(first, Prior(first))
    assert (same["kl"], same["top5_overlap"]) == (0, 1)


def test_ranking_change():
    before = np.array([[6, 5, 4, 3, 2, 1]] * 3)
    after = np.array([[6, 5, 4, 3, 2, 1], [5, 6, 4, 3, 2, 1], [6, 5, 4, 3, 1, 2]])
    tau = (1 + 2 * kendalltau(before[1], after[1]).statistic) / 3
    expected = {
        "top1_flips": 1 / 3,
        "top5_flips": 1 / 3,
        "ranking_unchanged": 1 / 3,
        "rank_displacement": 4 / 18,
    }
    assert ranking_change(before, after) == pytest.approx(expected | {"kendall_tau": tau})


def test_zero_shot_is_the_mean_prompt_probability(data):
    prompts = np.random.default_rng(0).normal(size=(5, 8))
    probs = softmax(normalize(data.features) @ normalize(prompts).T / 0.2, axis=1)
    expected = [probs[data.labels == c].mean(axis=0) for c in range(5)]
    np.testing.assert_allclose(
        humanprior.zero_shot_prior(data.features, data.labels, prompts, tau=0.2),
        expected,
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("--votes votes.npy", "human"),
        ("--votes votes.npy --prior prior.npy --set kappa=5", "hybrid"),
        ("--votes votes.npy --kind weighted", "human, weighted by item"),
        (
            "--features features.npy --labels labels.npy --kind centroid --top-k 2",
            "centroid, top 2",
        ),
        ("--kind shuffled --prior prior.npy --temperature 1", "shuffled, tempered"),
    ],
)
def test_each_kind_from_the_command_line(cli, files, flags, kind):
    cli(f"prior {flags} --out p.prior")
    assert humanprior.load("p.prior").kind == kind


@pytest.fixture(scope="module")
def tiny_clip(tmp_path_factory):
    """A real open_clip model with random weights, saved as open_clip saves one."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("inputs") / "tiny"
    folder.mkdir()
    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
        "text_cfg": {
            "context_length": 16,
            "vocab_size": 49408,
            "width": 16,
            "heads": 2,
            "layers": 1,
        },
    }
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    torch.manual_seed(0)
    model = open_clip.CLIP(**config).eval()
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return folder, model


def test_a_text_prior_needs_only_class_names(cli, files, tiny_clip):
    import open_clip

    from humanprior.vision.models.clip import PROMPTS

    (folder, model), names = tiny_clip, ["cat", "dog", "truck"]
    (files / "names.txt").write_text("\n".join(names))
    cli(f"prior --classes names.txt --clip {folder} --out text.prior")
    texts = (open_clip.tokenize([p.format(name) for p in PROMPTS], 16) for name in names)
    vectors = normalize(
        [model.encode_text(t, normalize=True).detach().mean(dim=0).numpy() for t in texts]
    )
    found = humanprior.load("text.prior")
    np.testing.assert_allclose(found, softmax(vectors @ vectors.T / 0.07, axis=1), atol=1e-4)
    assert found.classes == tuple(names)


def test_clip_priors_and_controls_in_the_pipeline(tmp_path, tiny_clip, monkeypatch):
    project = Project.create(tmp_path)
    kinds = ("zero-shot", "text", "centroid")
    project.set(
        study__inputs=str(tiny_clip[0].parent),
        study__models=["digits-cnn", "clip"],
        study__priors={kind: {"kind": kind, "encoder": "clip"} for kind in kinds}
        | {"wrong": {"kind": "shuffled", "of": "text", "top_k": 3}},
        study__main_prior="text",
        study__proxy_prior=None,
        models__clip={
            "architecture": "open_clip/local-dir:tiny",
            "role": "encoder",
            "train_images": 100,
        },
    )
    project.run_here(monkeypatch, last="priors")
    found = {
        name: humanprior.load(tmp_path / f"artifacts/digits/priors/{name}/seed42.prior")
        for name in (*kinds, "wrong")
    }
    assert [prior.kind for prior in found.values()] == [*kinds, "shuffled, top 3"]
    assert found["text"].classes[:2] == ("zero", "one")
