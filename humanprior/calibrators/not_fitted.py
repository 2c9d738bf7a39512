"""The error of an unfitted estimator. It is imported late, since scikit-learn is slow to import."""

from sklearn import exceptions

from humanprior.core.errors import InputError


class NotFittedError(InputError, exceptions.NotFittedError):  # type: ignore[misc]
    """Code that catches our error, or scikit-learn's, catches this."""
