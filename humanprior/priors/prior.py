"""The class-confusion prior, dense or sparse, and its transforms."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from humanprior.core.errors import InputError, listing
from humanprior.core.findings import warn
from humanprior.core.numerics import look_up, one_hot, softmax
from humanprior.core.types import Array, Sparse
from humanprior.data import checks, targets
from humanprior.data.leakage import Seen, has_seen
from humanprior.data.names import column_names, column_order, is_numbered, numbered
from humanprior.data.sample import Sample
from humanprior.io import container, migration
from humanprior.priors.entries import checked_entries, largest_per_row, rows_like_columns

# A dense prior for this many classes takes 512 MB.
MAX_DENSE_CLASSES = 8192


class Prior:
    """A class-confusion matrix: row i says how people report an item of true class i.

    Parameters
    ----------
    matrix : array, data frame or SciPy sparse array of shape (K, K)
        Each row must sum to 1.
    classes : sequence of K names, optional
        The class names in column order. By default, a data frame's column names.
    kind : str
        A description of how the prior was made.
    smoothing : float
        ε in `(1 − ε)·matrix + ε/K`. It is stored apart, so a sparse prior stays sparse.

    Attributes
    ----------
    matrix : array of shape (K, K)
        The dense, read-only matrix, with the smoothing applied.

    Examples
    --------
    >>> import humanprior
    >>> prior = humanprior.Prior([[0.9, 0.1], [0.2, 0.8]])
    >>> prior.matrix[0].tolist()
    [0.9, 0.1]
    """

    stored_as = "prior"

    def __init__(
        self,
        matrix: Any,
        classes: Sequence[Any] | None = None,
        kind: str = "given",
        smoothing: float = 0.0,
    ) -> None:
        checks.check_number("smoothing", smoothing, 0, 1)
        matrix = rows_like_columns(matrix, classes) if hasattr(matrix, "iloc") else matrix
        self._entries = checked_entries(matrix)
        names = column_names(matrix) if classes is None else classes
        self.classes = None if names is None else checks.check_classes(names, self.n_classes)
        self.kind = kind
        self.smoothing = float(smoothing)
        self.seen_rows: Seen = {}

    def __repr__(self) -> str:
        form = "sparse" if self.is_sparse else "dense"
        return (
            f"<Prior: {self.kind}, {self.n_classes} classes, {form}, smoothing {self.smoothing:g}>"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype)

    @property
    def n_classes(self) -> int:
        return int(self._entries.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self._entries, np.ndarray)

    @cached_property
    def matrix(self) -> Array:
        """The dense K×K matrix, smoothing included."""
        check_dense_size(self.n_classes)
        matrix = self._smoothed(self._entries.toarray() if self.is_sparse else self._entries)
        matrix.flags.writeable = False
        return matrix

    def smooth(self, smoothing: float) -> "Prior":
        """Spread a share of each row evenly over the classes: `(1 − ε)·C + ε/K`.

        Parameters
        ----------
        smoothing : float
            The share ε, from 0 to 1.

        Returns
        -------
        Prior
            A new prior of shape (K, K).

        Examples
        --------
        >>> import humanprior
        >>> prior = humanprior.Prior([[0.9, 0.1], [0.2, 0.8]])
        >>> prior.smooth(0.5).matrix[0].round(2)
        array([0.7, 0.3])
        """
        checks.check_number("smoothing", smoothing, 0, 1)
        combined = self.smoothing + smoothing - self.smoothing * smoothing
        smoothed = Prior(self._entries, self.classes, self.kind, min(1.0, combined))
        return smoothed.built_from(self.seen_rows)

    def top_k(self, k: int) -> "Prior":
        """Keep the largest entries of each row, and scale them to sum to 1.

        Parameters
        ----------
        k : int
            How many entries each row keeps.

        Returns
        -------
        Prior
            A new, sparse prior of shape (K, K).

        Examples
        --------
        >>> import humanprior
        >>> prior = humanprior.Prior([[0.9, 0.1], [0.2, 0.8]])
        >>> prior.top_k(1).matrix.tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        kept, kind = largest_per_row(self._entries, k), f"{self.kind}, top {k}"
        return Prior(kept, self.classes, kind, self.smoothing).built_from(self.seen_rows)

    def temper(self, temperature: float) -> "Prior":
        """Take a softmax of each row of `C / temperature` (the paper's Eq. 48).

        Parameters
        ----------
        temperature : float
            A higher value gives flatter rows.

        Returns
        -------
        Prior
            A new prior of shape (K, K).

        Examples
        --------
        >>> import humanprior
        >>> prior = humanprior.Prior([[0.9, 0.1], [0.2, 0.8]])
        >>> prior.temper(1.0).matrix[0].round(2)
        array([0.69, 0.31])
        """
        checks.check_number("temperature", temperature, 0, open_low=True)
        tempered = softmax(self.matrix / temperature)
        return Prior(tempered, self.classes, f"{self.kind}, tempered").built_from(self.seen_rows)

    def save(self, path: container.PathLike) -> None:
        """Write one versioned file with no pickle, which `humanprior.load` reads back.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import humanprior
        >>> prior = humanprior.Prior([[0.9, 0.1], [0.2, 0.8]])
        >>> prior.save("people.prior")
        >>> humanprior.load("people.prior").n_classes
        2
        """
        container.write(path, self)

    def built_from(self, seen_rows: Seen) -> "Prior":
        """Note the rows that this new prior was built from."""
        self.seen_rows = seen_rows
        return self

    def _smoothed(self, values: Array) -> Array:
        return (1 - self.smoothing) * values + self.smoothing / self.n_classes

    @cached_property
    def _float32(self) -> Any:
        return (self._entries if self.is_sparse else self.matrix).astype(np.float32)

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self._float32.T)

    def mix(self, probs: Array) -> Array:
        """`probs @ C`, for rows that sum to 1."""
        narrow = probs.dtype == np.float32
        if self.is_sparse:
            return self._smoothed(probs @ (self._float32 if narrow else self._entries))
        mixed: Array = probs @ (self._float32 if narrow else self.matrix)
        return mixed

    def mix_at(self, probs: Array, rows: Array, columns: Array) -> Array:
        """`(probs @ C)[rows, columns]`, without the full product where entries are few."""
        picked: Array
        if self.is_sparse or len(rows) * 64 > probs.size:
            picked = self.mix(probs)[rows, columns]
        else:
            one_each = np.array_equal(rows, np.arange(len(probs)))
            picked = np.vecdot(probs if one_each else probs[rows], self._columns[columns])
        return picked

    def mix_back(self, weights: Sparse) -> Array:
        """`weights @ C.T`, for sparse N×K weights."""
        if not self.is_sparse:
            return weights @ self._columns
        through = (1 - self.smoothing) * (weights @ self._float32.T).toarray()
        return through + self.smoothing / self.n_classes * weights.sum(axis=1)[:, None]

    def row_of(self, classes: Array, dtype: Any = np.float64) -> Array:
        """`C[classes]`, for N×1 class indices."""
        if self.is_sparse:
            return self.mix(one_hot(classes, self.n_classes).astype(dtype))
        return look_up(self._float32 if dtype == np.float32 else self.matrix, classes[:, 0])

    def diagonal(self) -> Array:
        return self._smoothed(self._entries.diagonal())

    def largest_confusions(self, count: int) -> list[tuple[int, int, float]]:
        """(true class, reported class, share), from among each row's three largest entries."""
        largest = self.top_k(3)._entries  # noqa: SLF001
        rows, columns, _ = targets.entries(largest, slice(0, self.n_classes))
        rows, columns = rows[rows != columns], columns[rows != columns]
        if not rows.size:
            return []
        shares = self._smoothed(np.asarray(self._entries[rows, columns]))
        return [(rows[i], columns[i], shares[i]) for i in np.argsort(-shares)[:count]]

    def in_order(self, order: Array, kind: str, classes: Sequence[str] | None) -> "Prior":
        return Prior(self._entries[order][:, order], classes, kind, self.smoothing)

    def to_stored(self) -> tuple[str, dict[str, Any]]:
        entries = self._entries
        if self.is_sparse:
            entries = {name: getattr(entries, name) for name in ("data", "indices", "indptr")}
        names = ("classes", "kind", "smoothing", "seen_rows")
        return self.stored_as, {"matrix": entries} | {name: getattr(self, name) for name in names}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        stored = fields["matrix"]
        if isinstance(stored, dict):
            from scipy import sparse

            size = len(stored["indptr"]) - 1
            stored = sparse.csr_array(
                (stored["data"], stored["indices"], stored["indptr"]), (size, size)
            )
            stored.check_format()
        prior = cls(stored, fields["classes"], fields["kind"], fields["smoothing"])
        prior.seen_rows = fields["seen_rows"]
        return prior

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        cached = ("matrix", "_float32", "_columns")
        return migration.VERSION, {k: v for k, v in vars(self).items() if k not in cached}

    def __setstate__(self, state: Any) -> None:
        vars(self).update(migration.unpickled(self, state))


def was_built_from(prior: Any, sample: Sample) -> bool:
    """Whether the prior, in the order of classes that it was built in, saw some of these rows."""
    if not isinstance(prior, Prior) or prior.n_classes != sample.n_classes:
        return False
    own, names = prior.classes or (), sample.classes or numbered(sample.n_classes)
    order = column_order(own, names, "The prior") if set(own) == set(names) else None
    return has_seen(prior.seen_rows, sample, order)


def as_prior(value: Any, n_classes: int, classes: Sequence[str] | None = None) -> Prior:
    """A prior or a plain matrix, for these classes and in their order."""
    prior = value if isinstance(value, Prior) else Prior(value)
    if prior.n_classes != n_classes:
        raise InputError(
            f"The prior has shape {prior.n_classes}×{prior.n_classes}, but there are {n_classes} "
            "classes. Build the prior for the same classes."
        )
    if classes and not prior.classes and is_numbered(classes) and classes != numbered(n_classes):
        warn(
            "unnamed-classes",
            f"The prior has no class names, so it is taken to be in the order {listing(classes)}.",
        )
    if prior.classes and (
        classes := classes or (is_numbered(prior.classes) and numbered(n_classes)) or None
    ):
        order = column_order(prior.classes, classes, "The prior")
        if order is not None:
            return prior.in_order(order, prior.kind, classes).built_from(prior.seen_rows)
    return prior


def check_dense_size(n_classes: int) -> None:
    if n_classes > MAX_DENSE_CLASSES:
        raise InputError(
            f"A dense prior is limited to {MAX_DENSE_CLASSES:,} classes, and this has "
            f"{n_classes:,}. Keep it sparse with top_k (--top-k 15)."
        )
