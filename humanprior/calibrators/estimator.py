"""Settings, fitted values and saving: what calibrators and conformal sets share."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, Self

import numpy as np

from humanprior.core.types import Array, Target
from humanprior.data.from_python import make_sample
from humanprior.data.leakage import Sketch, sketch_scores
from humanprior.data.names import Classes, numbered
from humanprior.data.parts import FittedColumns
from humanprior.data.sample import Sample
from humanprior.errors import InputError, listing, quietly, unknown, warn
from humanprior.io import container

# Whether a fit is under way on this thread. Only the outermost one keeps a summary.
_fitting = ContextVar("fitting", default=False)


class NotFittedError(InputError, AttributeError):
    """Both kinds of error, as in scikit-learn."""


def warn_of_unused_opinions(sample: Sample) -> None:
    if sample.opinions:
        warn(
            f"The second opinions ({listing(sample.opinion_names)}) are ignored. Only a calibrator "
            "of the method pooled that was fitted with them uses them."
        )


@contextmanager
def as_trial() -> Iterator[None]:
    """For fits that are only scored: they give no warning, and keep no summary."""
    token = _fitting.set(True)
    try:
        with quietly():
            yield
    finally:
        _fitting.reset(token)


class Estimator:
    """scikit-learn's conventions: settings in the constructor, fitted values ending in `_`."""

    # The type's name in saved files. It must never change.
    stored_as: ClassVar[str]
    target: str | None

    classes_: Array
    target_: Target
    n_embedding_: int = 0
    n_opinions_: int = 0
    embedding_names_: Array | None = None
    # Hashes of some of the rows of the fit. Older files have none.
    seen_rows_: Sketch | None = None
    remembers_rows: ClassVar[bool] = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's settings, as in scikit-learn.

        Parameters
        ----------
        deep : bool
            Whether to add the settings of an inner calibrator, as `calibrator__name`.

        Returns
        -------
        dict
            Each setting's name and value.

        Examples
        --------
        >>> import humanprior
        >>> humanprior.HPC(alpha=0.3).get_params()["alpha"]
        0.3
        """
        params = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        for name, value in list(params.items()):
            if deep and isinstance(value, Estimator):
                params |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings, as in scikit-learn. Fit again afterwards.

        Parameters
        ----------
        **params
            New values, under the names that `get_params` gives.

        Returns
        -------
        self
            The same object.

        Examples
        --------
        >>> import humanprior
        >>> humanprior.HPC().set_params(alpha=0.3)
        HPC(alpha=0.3)
        """
        for key, value in params.items():
            if key not in self.get_params():
                raise unknown(f"setting of {type(self).__name__}:", key, self.get_params())
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def clone(self) -> Self:
        """A new, unfitted estimator with the same settings, which are shared and not copied."""
        return type(self)(**self.get_params(deep=False))

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={'<array>' if hasattr(value, 'shape') and np.ndim(value) else repr(value)}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.fitted_values())

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    def save(self, path: container.PathLike) -> None:
        """Write one versioned file with no pickle, which `humanprior.load` reads back.

        Your own subclasses are refused, since the file cannot hold their code.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.save("model.hpc")
        >>> humanprior.load("model.hpc").beta_ == calibrator.beta_
        True
        """
        self.check_fitted()
        container.write(path, self)

    def _fit(self, sample: Sample) -> None:
        raise NotImplementedError

    def _keep_summary(self, sample: Sample) -> None:
        """Called after a fit that is not part of another."""

    def check_settings(self) -> None:
        """Refuse bad settings. It needs no data, so that params can be checked early."""

    @property
    def fitted_columns(self) -> FittedColumns:
        names = self.classes_.tolist() if self.classes_.dtype.kind == "U" else None
        features = self.embedding_names_
        return FittedColumns(
            Classes.named(names), None if features is None else tuple(features.tolist())
        )

    def fit_sample(self, sample: Sample) -> Self:
        """Fit on input that is already checked. A fit that fails leaves nothing fitted."""
        self._forget()
        self.check_settings()
        is_inner, token = _fitting.get(), _fitting.set(True)
        try:
            self.target_ = sample.choose_target(self.target)
            named = sample.classes not in (None, numbered(sample.n_classes))
            self.classes_ = np.array(sample.classes) if named else np.arange(sample.n_classes)
            self._fit(sample)
            if self.remembers_rows:
                self.seen_rows_ = sketch_scores(sample.logits)
            if self.n_embedding_ and sample.feature_names:
                self.embedding_names_ = np.array(sample.feature_names)
            if not is_inner:
                self._keep_summary(sample)
        except BaseException:
            self._forget()
            raise
        finally:
            _fitting.reset(token)
        return self

    def checked_sample(
        self, logits: Any, labels: Any = None, classes: Any = None, **values: Any
    ) -> Sample:
        """Checked input for this fitted estimator, in its order of classes."""
        self.check_fitted()
        sample = make_sample(logits, labels, classes=classes, fitted=self.fitted_columns, **values)
        self.check_fits(sample)
        self.warn_of_unused(sample)
        return sample

    def sample_to_predict(self, logits: Any, **values: Any) -> Sample:
        """Like `checked_sample`, but warn if the result's columns will be in another order."""
        sample = self.checked_sample(logits, **values)
        if sample.reordered:
            warn(
                "The result's columns follow the calibrator's classes_ "
                f"({listing(self.classes_)}), which is not the order of the input's columns."
            )
        return sample

    def check_classes(self, sample: Sample) -> None:
        if sample.n_classes != len(self.classes_):
            raise InputError(
                f"The scores have {sample.n_classes} columns, but the calibrator was fitted for "
                f"{len(self.classes_)} classes. Use the calibrator of this model."
            )

    def check_fits(self, sample: Sample) -> None:
        """Refuse a sample with other numbers of classes, features or opinions than the fit had."""
        self.check_classes(sample)
        width = 0 if sample.features is None else sample.features.shape[1]
        if self.n_embedding_ and width != self.n_embedding_:
            raise InputError(
                f"This calibrator needs features with {self.n_embedding_} columns and got "
                f"{width or 'none'}. Give the same encoder's features as in fit (--features)."
            )
        if self.n_opinions_ and len(sample.opinions) != self.n_opinions_:
            raise InputError(
                f"This ensemble needs the scores of {self.n_opinions_} more models and got "
                f"{len(sample.opinions) or 'none'}. Give the same models in the same order as in "
                "fit (--opinion, or opinions= in Python)."
            )

    def warn_of_unused(self, sample: Sample) -> None:
        if not self.n_opinions_:
            warn_of_unused_opinions(sample)

    def fitted_values(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k.endswith("_") and not k.startswith("_")}

    def _forget(self) -> None:
        for name in self.fitted_values():
            delattr(self, name)

    def check_fitted(self) -> None:
        if not self.fitted_values():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def to_stored(self) -> tuple[str, dict[str, Any]]:
        kind = type(self)
        if "stored_as" not in vars(kind) or not kind.__module__.startswith("humanprior."):
            raise InputError(
                f"{kind.__name__} cannot be saved: a file holds no code, so load would not give "
                "this class back. Save one of humanprior's own classes, or export a calibrator "
                "with export_onnx."
            )
        return self.stored_as, {
            "settings": self.get_params(deep=False),
            "fitted": self.fitted_values(),
        }

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        extra = set(fields["settings"]) - set(inspect.signature(cls).parameters)
        if extra:
            raise InputError(f"it has the setting {min(extra)!r}, from a newer humanprior")
        estimator = cls(**fields["settings"])
        vars(estimator).update(fields["fitted"])
        return estimator
