import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from humanprior import (
    HPC,
    CalibrationWarning,
    InputError,
    Prior,
    centroid_prior,
    human_prior,
    neighbour_prior,
)
from tests import reference
from tests.helpers import simulate


def class_means(values, labels):
    return np.array([values[labels == c].mean(axis=0) for c in np.unique(labels)])


def test_the_human_prior_is_the_mean_share_by_class(data):
    votes = data.votes * np.arange(1, 601)[:, None]
    shares = reference.shares(votes)
    np.testing.assert_allclose(human_prior(votes, data.labels), class_means(shares, data.labels))
    np.testing.assert_allclose(human_prior(votes), class_means(shares, votes.argmax(axis=1)))


def test_the_centroid_prior_is_equation_7(data):
    cosines = cosine_similarity(class_means(normalize(data.features), data.labels))
    found = centroid_prior(data.features, data.labels, tau=0.3)
    np.testing.assert_allclose(found, softmax(cosines / 0.3, axis=1), atol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 40), st.sampled_from([7, 32, 1024]))
def test_the_neighbour_prior_equals_scikit_learn(seed, k, tile):
    world = simulate(150, 3, seed)
    found = NearestNeighbors(n_neighbors=k, metric="cosine").fit(world.features).kneighbors()[1]
    expected = class_means(np.eye(3)[world.labels[found]].mean(axis=1), world.labels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("humanprior.priors.embedding.TILE", tile)
        np.testing.assert_allclose(neighbour_prior(world.features, world.labels, k=k), expected)


def test_an_item_is_not_its_own_neighbour_even_beside_a_duplicate():
    prior = neighbour_prior([[1, 0], [1, 0], [0, 1], [0, 1]], [0, 1, 0, 1], k=1)
    np.testing.assert_array_equal(prior, [[0, 1], [1, 0]])


@pytest.mark.parametrize("build", [centroid_prior, neighbour_prior, human_prior])
def test_a_class_without_rows_gets_an_identity_row_and_a_warning(data, build):
    keep, names = data.labels != 4, list("abcde")
    values = data.votes if build is human_prior else data.features
    with pytest.warns(CalibrationWarning, match="no rows for class e"):
        prior = build(values[keep], data.labels[keep], classes=names)
    np.testing.assert_array_equal(prior.matrix[4], [0, 0, 0, 0, 1])
    np.testing.assert_allclose(prior.matrix.sum(axis=1), 1)


def test_transforms():
    matrix = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.1, 0.4, 0.5]])
    prior = Prior(matrix)
    np.testing.assert_allclose(
        prior.smooth(0.1).smooth(0.2), reference.smooth(reference.smooth(matrix, 0.1), 0.2)
    )
    np.testing.assert_allclose(prior.temper(0.5), softmax(matrix / 0.5, axis=1))
    assert prior.top_k(2).is_sparse
    np.testing.assert_allclose(prior.top_k(2), np.array([[6, 3, 0], [2, 7, 0], [0, 4, 5]]) / 9)


@pytest.mark.parametrize("rule", ["mixture", "geometric"])
def test_a_sparse_prior_acts_as_its_dense_form(rule):
    world = simulate(300, 80, spread=8)
    sparse = Prior(world.prior).top_k(2)
    first, second = (
        HPC(p, rule=rule).fit(world.logits, votes=world.votes) for p in (sparse, world.prior)
    )
    np.testing.assert_allclose(
        first.predict_proba(world.logits), second.predict_proba(world.logits), atol=1e-3
    )


def test_a_named_prior_is_matched_by_name(data):
    names, order = np.array(list("abcde")), [3, 0, 4, 2, 1]
    shuffled = Prior(data.prior[order][:, order], names[order])
    fitted = HPC(shuffled, smoothing=0).fit(data.logits, votes=data.votes, classes=names)
    np.testing.assert_array_equal(fitted.prior_, data.prior)
    with pytest.raises(InputError, match="classes that do not exist"):
        HPC(shuffled).fit(data.logits, votes=data.votes, classes=list("vwxyz"))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 3)) / 3, "K×K"),
        ([[3, 1], [1, 3]], "sums to 4"),
        ([[2, -1], [0, 1]], "holds -1"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        Prior(matrix)
