"""Proxy priors from a model that embeds images and text in one space, such as CLIP."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from humanprior.core.blocks import map_blocks
from humanprior.core.errors import InputError
from humanprior.core.numerics import softmax
from humanprior.data import checks
from humanprior.data.leakage import remember_rows
from humanprior.priors.embedding import TAU, similarity_prior, unit_embeddings
from humanprior.priors.prior import Prior, check_dense_size
from humanprior.priors.rows import labels_and_classes, prior_from_totals, sum_by_class

# CLIP's own temperature. Image-to-text cosines differ so little that 0.07 gives flat rows.
ZERO_SHOT_TAU = 0.01


def text_prior(
    class_embeddings: Any,
    *,
    tau: float = TAU,
    classes: Sequence[Any] | None = None,
    top_k: int | None = None,
) -> Prior:
    """Build a prior from how alike the embeddings of the class names are.

    Each row is a softmax of their cosines, divided by `tau`.

    Parameters
    ----------
    class_embeddings : array of shape (K, D)
        The embedding of each class's name or prompt.
    tau : float
        The softmax temperature. A lower value puts more weight on the nearest classes.
    classes : sequence of K names, optional
        The class names, in the order of the embeddings.
    top_k : int, optional
        Keep only this many entries of each row, and store the prior as a sparse matrix.

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> humanprior.text_prior([[1.0, 0.0], [0.6, 0.8]], tau=0.2).matrix.round(2)
    array([[0.88, 0.12],
           [0.12, 0.88]])
    """
    vectors = unit_embeddings(class_embeddings, name="class_embeddings")
    return similarity_prior(vectors, "text", classes, tau, top_k)


def zero_shot_prior(
    features: Any,
    labels: Any,
    class_embeddings: Any,
    *,
    tau: float = ZERO_SHOT_TAU,
    classes: Sequence[Any] | None = None,
    top_k: int | None = None,
) -> Prior:
    """Build a prior from the confusions of a zero-shot classifier (the paper's H.3).

    Row i is the mean probability of each class prompt, over the images of class i.

    Parameters
    ----------
    features : array of shape (N, D)
        Image embeddings, from the model that made `class_embeddings`.
    labels : array of shape (N,)
        Each row's true class, as an index or a name.
    class_embeddings : array of shape (K, D)
        The embedding of each class's name or prompt.
    tau : float
        The softmax temperature. A lower value puts more weight on the nearest classes.
    classes : sequence of K names, optional
        The class names, in the order of the embeddings.
    top_k : int, optional
        Keep only this many entries of each row, and store the prior as a sparse matrix.

    Returns
    -------
    Prior
        A prior of shape (K, K).

    Examples
    --------
    >>> import humanprior
    >>> features, labels = [[1.0, 0.0], [1.0, 0.1], [0.1, 1.0], [0.0, 1.0]], [0, 0, 1, 1]
    >>> prompts = [[1.0, 0.0], [0.0, 1.0]]
    >>> humanprior.zero_shot_prior(features, labels, prompts, tau=0.5).matrix.round(2)
    array([[0.87, 0.13],
           [0.13, 0.87]])
    """
    checks.check_number("tau", tau, 0, open_low=True)
    checks.check_same_index({"features": features, "labels": labels})
    prompts = unit_embeddings(class_embeddings, name="class_embeddings")
    rows, n_classes, names = labels_and_classes(
        labels, len(prompts) if classes is None else classes
    )
    check_dense_size(n_classes)
    images = unit_embeddings(features, rows)
    if prompts.shape != (n_classes, images.shape[1]):
        raise InputError(
            f"class_embeddings has shape {prompts.shape}, for {n_classes} classes and features of "
            f"width {images.shape[1]}. Embed the images and the class names with one model."
        )
    totals = np.zeros((n_classes, n_classes))
    for span, probs in map_blocks(lambda x, span: (span, softmax(x @ prompts.T / tau)), images):
        totals += sum_by_class(probs, rows[span], n_classes)
    prior = prior_from_totals(totals, "zero-shot", names, top_k)
    return prior.built_from(remember_rows(rows, units=images))
