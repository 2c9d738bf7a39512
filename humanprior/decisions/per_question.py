"""One object, and one file, that holds a calibrator or a decision for each question."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from humanprior.arrays.questions import by_question
from humanprior.calibrators.estimator import Estimator
from humanprior.calibrators.methods.auto import Auto
from humanprior.core.errors import InputError
from humanprior.data.questions import NO_YES, Questions
from humanprior.io import container


@dataclass(eq=False)
class PerQuestion:
    """Fit a copy of one calibrator, threshold or sets for each question, or for each label.

    With several questions, each input is a dict by question, or a data frame with a column
    `question`. With `multi_label`, scores, verdicts and labels have a column for each label. Votes
    are then a list of each rater's table of 0 and 1, or one table of the shares who said yes.

    Parameters
    ----------
    estimator : Calibrator, ReviewThreshold or ConformalSets, optional
        By default `Auto`. The calibrator of a threshold or of sets is a fitted `PerQuestion`.
    multi_label : bool
        Whether each column of the scores is a yes-or-no question, with a sigmoid of its own.

    Attributes
    ----------
    estimators_ : dict
        Each question's fitted copy. A label's classes are "no" and "yes".

    Examples
    --------
    >>> import humanprior
    >>> logits, labels = [[3.0, -3.0]] * 4, [[1, 0], [1, 0], [1, 1], [0, 0]]
    >>> each = humanprior.PerQuestion(humanprior.Temperature(), multi_label=True)
    >>> each.fit(logits, labels).predict_proba([[3.0, -3.0]]).round(2)
    array([[0.75, 0.25]])
    """

    stored_as = "per-question"

    estimator: Any = None
    _: KW_ONLY
    multi_label: bool = False

    @property
    def questions_(self) -> Questions[Any]:
        if not hasattr(self, "estimators_"):
            raise InputError("This PerQuestion is not fitted yet. Call fit first.")
        return Questions(self.estimators_, self.multi_label)

    def fit(self, logits: Any = None, labels: Any = None, **inputs: Any) -> Self:
        """Fit each question's copy on that question's rows.

        Parameters
        ----------
        logits, labels : dict, data frame or array of shape (N, L)
            The model's logits and the true classes.
        **inputs
            Any other keywords of the estimator's `fit` or `conformalize`. With `multi_label`,
            `classes` names the labels.

        Returns
        -------
        self
            The fitted object.

        Examples
        --------
        >>> import humanprior
        >>> verdicts = {"tone": ["kind", "rude"] * 4, "facts": ["right", "wrong"] * 4}
        >>> each = humanprior.PerQuestion().fit(verdicts=verdicts, labels=verdicts)
        >>> each.estimators_["tone"].classes_.tolist()
        ['kind', 'rude']
        """
        template: Any = self.estimator or Auto()
        inner = template.get_params(deep=False).get("calibrator")
        earlier = inner.questions_ if isinstance(inner, PerQuestion) else Questions.one(inner)
        self.multi_label |= earlier.multi_label

        def fitted(own: dict[str, Any], calibrator: Any) -> Any:
            each = template.clone()
            each = each.set_params(calibrator=calibrator) if calibrator else each
            return (each.fit if hasattr(each, "fit") else each.conformalize)(**own)

        inputs = {"logits": logits, "labels": labels, "classes": None} | inputs
        parts = by_question(
            inputs, self.multi_label, [*earlier.parts] if earlier.are_several else []
        )
        if not parts.are_several:
            raise InputError(
                "The input names no questions. Give dicts by question, data frames with a column "
                "'question', or set multi_label."
            )
        self.estimators_ = dict(parts.map(fitted, earlier).parts)
        return self

    def _each(self, method: str, logits: Any, inputs: dict[str, Any]) -> Questions[Any]:
        fitted = self.questions_
        parts = by_question({"logits": logits} | inputs, self.multi_label, [*fitted.parts])
        if not hasattr(fitted.first, method):
            raise InputError(f"{method} needs a ReviewThreshold or ConformalSets. Fit one first.")
        return parts.map(lambda own, each: getattr(each, method)(**own), fitted)

    def _joined(self, results: Questions[Any]) -> Any:
        parts = results.parts
        return np.stack([*parts.values()], axis=1) if self.multi_label else dict(parts)

    def predict_proba(self, logits: Any = None, **inputs: Any) -> Any:
        """Return calibrated probabilities.

        Parameters
        ----------
        logits : dict, data frame or array of shape (N, L)
            The model's logits.
        **inputs
            `probs` or `verdicts` in their place, and any `features` or `opinions`.

        Returns
        -------
        dict or array
            Each question's array. With `multi_label`, the chance of each label, of shape (N, L).

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, -3.0]] * 4, [[1, 0], [1, 0], [1, 1], [0, 0]]
        >>> each = humanprior.PerQuestion(humanprior.Temperature(), multi_label=True)
        >>> each = each.fit(logits, labels)
        >>> each.predict_proba([[0.0, 3.0]]).round(2)
        array([[0.5 , 0.75]])
        """
        found = self._joined(self._each("predict_proba", logits, inputs))
        return found[..., NO_YES.index("yes")] if self.multi_label else found

    def predict(self, logits: Any = None, **inputs: Any) -> Any:
        """Return the most probable class of each row.

        Parameters
        ----------
        logits : dict, data frame or array of shape (N, L)
            The model's logits.
        **inputs
            `probs` or `verdicts` in their place, and any `features` or `opinions`.

        Returns
        -------
        dict or array
            Each question's array. With `multi_label`, booleans of shape (N, L).

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, -3.0]] * 4, [[1, 0], [1, 0], [1, 1], [0, 0]]
        >>> each = humanprior.PerQuestion(multi_label=True).fit(logits, labels)
        >>> each.predict(logits[:1]).tolist()
        [[True, False]]
        """
        found = self._joined(self._each("predict", logits, inputs))
        return found == "yes" if self.multi_label else found

    def predict_sets(self, logits: Any = None, **inputs: Any) -> Any:
        """Return the conformal sets.

        Parameters
        ----------
        logits : dict, data frame or array of shape (N, L)
            The model's logits.
        **inputs
            `probs` or `verdicts` in their place, and any `features` or `opinions`.

        Returns
        -------
        dict or array
            Each question's array. With `multi_label`, no and yes, in the shape (N, L, 2).

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, -3.0]] * 4, [[1, 0], [1, 0], [1, 1], [0, 0]]
        >>> sets = humanprior.ConformalSets(coverage=0.5)
        >>> each = humanprior.PerQuestion(sets, multi_label=True).fit(logits, labels)
        >>> each.predict_sets([[9.0, -9.0]]).tolist()
        [[[False, True], [True, False]]]
        """
        return self._joined(self._each("predict_sets", logits, inputs))

    def predict_review(self, logits: Any = None, **inputs: Any) -> Any:
        """Return which answers a person should look at.

        Parameters
        ----------
        logits : dict, data frame or array of shape (N, L)
            The model's logits.
        **inputs
            `probs` or `verdicts` in their place, and any `features` or `opinions`.

        Returns
        -------
        dict or array
            Each question's array. With `multi_label`, booleans of shape (N, L).

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, -3.0]] * 4, [[1, 0], [1, 0], [1, 1], [0, 0]]
        >>> each = humanprior.PerQuestion(humanprior.Temperature(), multi_label=True)
        >>> each = each.fit(logits, labels)
        >>> rule = humanprior.ReviewThreshold(each, review_share=0.5)
        >>> new = [[size, -size] for size in range(1, 21)]
        >>> rule = humanprior.PerQuestion(rule).fit(new, [[1, 0]] * 20)
        >>> rule.predict_review([[0.5, -30.0]]).tolist()
        [[True, False]]
        """
        return self._joined(self._each("predict_review", logits, inputs))

    def save(self, path: container.PathLike) -> None:
        """Write all questions to one versioned file, which `humanprior.load` reads back.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import humanprior
        >>> logits, labels = [[3.0, -3.0]] * 4, [[1, 0], [1, 0], [1, 1], [0, 0]]
        >>> humanprior.PerQuestion(multi_label=True).fit(logits, labels).save("labels.hpc")
        >>> list(humanprior.load("labels.hpc").estimators_)
        ['0', '1']
        """
        container.write(path, self)

    def to_stored(self) -> tuple[str, dict[str, Any]]:
        # As pairs, since the file's checksum does not cover the order of a dict.
        pairs = list(self.questions_.parts.items())
        return self.stored_as, {"multi_label": self.multi_label, "estimators_": pairs}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Any:
        return as_one(Questions(dict(fields["estimators_"]), fields["multi_label"]))


def as_one(fitted: Questions[Any]) -> Estimator | PerQuestion:
    """Return the one object that is saved for these questions."""
    if not fitted.are_several:
        return fitted.first
    found = PerQuestion(multi_label=fitted.multi_label)
    found.estimators_ = dict(fitted.parts)
    return found


def as_questions(fitted: Any) -> Questions[Any]:
    """Undo `as_one`."""
    return fitted.questions_ if isinstance(fitted, PerQuestion) else Questions.one(fitted)
