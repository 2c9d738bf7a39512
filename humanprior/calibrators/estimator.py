"""What calibrators and decisions share: settings, checked input, prediction and saving."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np

from humanprior.calibrators.prediction import Prediction
from humanprior.core.blocks import join, map_blocks
from humanprior.core.errors import InputError, listing, unknown
from humanprior.core.findings import Finding, warn
from humanprior.core.numerics import centre
from humanprior.core.types import Array, Target
from humanprior.crowd.intake import make_sample
from humanprior.data.names import Classes, column_order, numbered
from humanprior.data.parts import FittedColumns, Judges
from humanprior.data.sample import Sample
from humanprior.io import container, migration
from humanprior.priors.prior import Prior


def warn_of_unused_opinions(sample: Sample) -> None:
    if sample.has_other_models:
        warn(
            "unused-input",
            f"The second opinions ({listing(sample.opinion_names)}) are ignored. Only a calibrator "
            "of the method pooled that was fitted with them uses them.",
        )


class Estimator:
    """Settings go in the constructor, and fitted values end in `_`, as in scikit-learn."""

    # The type's name in saved files. It must never change.
    stored_as: ClassVar[str]
    target: str | None

    # The classes in the order of Python's results, and in that of the model and of all else.
    classes_: Array
    columns_: Array
    target_: Target
    findings_: list[Finding]
    n_embedding_: int
    n_opinions_: int
    embedding_names_: Array | None
    ordered_ = False
    # The fields of `Judges`, where it was fitted on verdicts.
    judges_: Any = None
    _search_step: str

    def predict_proba(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return calibrated probabilities.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        verdicts : array of shape (N,) or (N, J)
            The hard answers of J judges, in place of the model's scores.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        array of shape (N, K)
            Float32 for float32 or float16 input, and otherwise float64.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.predict_proba([[3.0, 0.0]]).round(2)
        array([[0.75, 0.25]])
        """
        sample = self.sample_to_predict(
            logits, probs=probs, verdicts=verdicts, features=features, opinions=opinions
        )
        return self.by_classes(join(self._probability_blocks(sample)))

    def predict_log_proba(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return log-probabilities, which keep values too small for a probability to hold.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        verdicts : array of shape (N,) or (N, J)
            The hard answers of J judges, in place of the model's scores.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        array of shape (N, K)
            Natural logarithms, in float64.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.predict_log_proba([[3.0, 0.0]]).round(2)
        array([[-0.29, -1.39]])
        """
        sample = self.sample_to_predict(
            logits, probs=probs, verdicts=verdicts, features=features, opinions=opinions
        )
        return self.by_classes(self.log_probs(sample))

    def predict(
        self,
        logits: Any = None,
        *,
        probs: Any = None,
        verdicts: Any = None,
        features: Any = None,
        opinions: Sequence[Any] | None = None,
    ) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        logits : array of shape (N, K)
            The model's logits, for N rows and K classes.
        probs : array of shape (N, K)
            The model's probabilities. Give these or `logits`, and not both.
        verdicts : array of shape (N,) or (N, J)
            The hard answers of J judges, in place of the model's scores.
        features : array of shape (N, D), optional
            Embeddings, for the methods that use them.
        opinions : list of arrays of shape (N, K), optional
            Other models' scores for `Pooled`: logits or probabilities, as the main scores are.

        Returns
        -------
        array of shape (N,)
            Values from `classes_`.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, 0.0]] * 4, [0, 0, 0, 1]
        >>> calibrator = humanprior.Temperature().fit(logits, labels)
        >>> calibrator.predict([[3.0, 0.0], [0.0, 1.0]]).tolist()
        [0, 1]
        """
        blocks = self._probability_blocks(
            self.checked_sample(
                logits, probs=probs, verdicts=verdicts, features=features, opinions=opinions
            )
        )
        predicted: Array = self.columns_[join(block.argmax(axis=1) for block in blocks)]
        return predicted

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
        params = {name: self._setting(name) for name in inspect.signature(type(self)).parameters}
        for name, value in list(params.items()):
            if deep and isinstance(value, Estimator):
                params |= {f"{name}__{key}": v for key, v in value.get_params().items()}
        return params

    def _setting(self, name: str) -> Any:
        return getattr(self, name)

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
        if hasattr(self, "_search_step"):
            self._search_step = "set_params"
        # A nested setting is for the new object, wherever that stands among the arguments.
        for key, value in sorted(params.items(), key=lambda pair: pair[0].count("__")):
            if key not in self.get_params():
                raise unknown(f"setting of {type(self).__name__}:", key, self.get_params())
            name, _, inner = key.partition("__")
            if inner:
                self._setting(name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def clone(self) -> Self:
        """Return an unfitted estimator with the same settings, which are shared and not copied."""
        return type(self)(**self.get_params(deep=False))

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={'<array>' if hasattr(value, 'shape') and np.ndim(value) else repr(value)}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_clone__(self) -> Self:
        # scikit-learn would clone an inner calibrator too, and so lose its fit.
        cloned = copy.deepcopy(self.clone())
        # A search clones, sets a candidate's params, and then fits.
        cloned._search_step = "clone"  # noqa: SLF001
        return cloned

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

    def check_settings(self) -> None:
        """Refuse bad settings. It needs no data, so that params can be checked early."""

    @property
    def fitted_columns(self) -> FittedColumns:
        names = self.columns_.tolist() if self.columns_.dtype.kind == "U" else None
        features = self.embedding_names_
        return FittedColumns(
            Classes.named(names)
            if names or not self.judges_
            else Classes(count=len(self.columns_)),
            None if features is None else tuple(features.tolist()),
            Judges.stored(self.judges_),
            self.ordered_,
        )

    @contextmanager
    def fitting(self, sample: Sample) -> Iterator[None]:
        """Start a fit by noting its target and classes. One that fails leaves nothing fitted."""
        self._forget()
        self.check_settings()
        try:
            self.target_ = sample.choose_target(self.target)
            named = sample.classes not in (None, numbered(sample.n_classes))
            self.columns_ = np.array(sample.classes) if named else np.arange(sample.n_classes)
            self.classes_, self.findings_ = self.columns_, []
            self.n_embedding_, self.n_opinions_, self.embedding_names_ = 0, 0, None
            if sample.ordered or sample.judges:
                self.ordered_, self.judges_ = sample.ordered, sample.judges
            yield
            if self.n_embedding_ and sample.feature_names:
                self.embedding_names_ = np.array(sample.feature_names)
        except BaseException:
            self._forget()
            raise

    def checked_sample(
        self, logits: Any, labels: Any = None, classes: Any = None, **values: Any
    ) -> Sample:
        """Return checked input for this fitted estimator, in its order of classes."""
        self.check_fitted()
        sample = make_sample(logits, labels, classes=classes, fitted=self.fitted_columns, **values)
        self.check_fits(sample)
        self.warn_of_unused(sample)
        return sample

    def sample_to_predict(self, logits: Any, **values: Any) -> Sample:
        """Like `checked_sample`, but warn if the result's columns will be in another order."""
        sample = self.checked_sample(logits, **values)
        if sample.reordered and np.array_equal(self.classes_, self.columns_):
            warn(
                "column-order",
                "The result's columns follow the calibrator's classes_ "
                f"({listing(self.classes_)}), which is not the order of the input's columns.",
            )
        return sample

    def by_classes(self, results: Array) -> Array:
        """Take N×K results from the order of `columns_` to that of `classes_`."""
        order = column_order(self.columns_.tolist(), self.classes_.tolist(), "The result")
        return results if order is None else results[:, order]

    def check_classes(self, sample: Sample) -> None:
        if sample.n_classes != len(self.columns_):
            raise InputError(
                f"The scores have {sample.n_classes} columns, but the calibrator was fitted for "
                f"{len(self.columns_)} classes. Use the calibrator of this model."
            )

    def check_fits(self, sample: Sample) -> None:
        """Refuse a sample with other numbers of classes, features or opinions than the fit had."""
        self.check_classes(sample)
        width = 0 if sample.features is None else sample.features.shape[1]
        if self.n_embedding_ and width != self.n_embedding_:
            raise InputError(
                f"This calibrator needs features with {self.n_embedding_} columns and got "
                f"{width or 'none'}. Give the same encoder's features as in fit (--features). "
                "Those of a bundle's own model come from `humanprior predict --features-out FILE`, "
                "or in Python from its `outputs`."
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

    def prediction(self, centred: Array, features: Any) -> Prediction:
        """Apply the fitted formula to logits whose rows have a maximum of 0."""
        raise NotImplementedError

    def fitted_prior(self) -> Prior | None:
        """Return the prior that corrects the probabilities, if there is one."""
        return vars(self).get("prior_")

    @property
    def input_widths(self) -> dict[str, int]:
        """The name and the count of columns of each input that an export takes."""
        n_classes = len(self.columns_)
        features = {"features": self.n_embedding_} if self.n_embedding_ else {}
        if self.judges_:
            return {"verdicts": len(self.judges_[0]), **features}
        opinions = {f"opinion{i + 1}": n_classes for i in range(self.n_opinions_)}
        return {"logits": n_classes, **features, **opinions}

    def prediction_from(self, logits: Array, *others: Array) -> Prediction:
        """Predict from logits, any features, and any opinions. The formula gets these first."""
        beside = [*others[1:], others[0]] if self.n_embedding_ else list(others)
        joined = np.concatenate(beside, axis=1) if len(beside) > 1 else next(iter(beside), None)
        return self.prediction(centre(logits), joined)

    def split_opinions(self, beside: Any) -> tuple[list[Array], Array | None]:
        """Part what `prediction_from` joined into each opinion's logits, and any features."""
        width = len(self.columns_)
        end = width * self.n_opinions_
        opinions = [beside[:, start : start + width] for start in range(0, end, width)]
        return opinions, beside[:, end:] if self.n_embedding_ else None

    def block_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """Return the probabilities of one block, where `logits` is `sample.logits[rows]`."""
        probs = self._predict_block(logits, sample, rows).probs()
        return probs.astype(logits.dtype, copy=False)

    def block_log_probs(self, logits: Array, sample: Sample, rows: slice) -> Array:
        """Return the log-probabilities of one block, in float64."""
        return self._predict_block(logits.astype(np.float64), sample, rows).log_probs()

    def _predict_block(self, logits: Array, sample: Sample, rows: slice) -> Prediction:
        features = [sample.features] if self.n_embedding_ and sample.features is not None else []
        others = [values[rows] for values in (*features, *sample.opinions[: self.n_opinions_])]
        # Narrower inputs would add their own rounding to a float64 result.
        widened = (x.astype(np.promote_types(x.dtype, logits.dtype), copy=False) for x in others)
        return self.prediction_from(logits, *widened)

    def _probability_blocks(self, sample: Sample) -> Iterator[Array]:
        return map_blocks(lambda z, rows: self.block_probs(z, sample, rows), sample.logits, scale=2)

    def log_probs(self, sample: Sample) -> Array:
        return join(
            map_blocks(lambda z, rows: self.block_log_probs(z, sample, rows), sample.logits)
        )

    def fitted_values(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k.endswith("_") and not k.startswith("_")}

    def _forget(self) -> None:
        for name in self.fitted_values():
            delattr(self, name)

    def check_fitted(self) -> None:
        if not self.fitted_values():
            from humanprior.calibrators.not_fitted import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return migration.VERSION, vars(self)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(migration.unpickled(self, state))

    def to_stored(self) -> tuple[str, dict[str, Any]]:
        if "stored_as" not in vars(type(self)) or not self.__module__.startswith("humanprior."):
            raise InputError(
                f"{type(self).__name__} cannot be saved: a file holds no code, so load would not "
                "give this class back. Save one of humanprior's own classes, or export a "
                "calibrator with export_onnx."
            )
        return self.stored_as, self.get_params(deep=False) | self.fitted_values()

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        settings = {name: value for name, value in fields.items() if not name.endswith("_")}
        if extra := set(settings) - set(inspect.signature(cls).parameters):
            raise InputError(f"it has the setting {min(extra)!r}, from a newer humanprior")
        estimator = cls(**settings)
        vars(estimator).update(fields)
        return estimator
