"""Every new home fits the same classifiers. The real code does so once, and later homes get its result."""

from functools import wraps
from hashlib import sha256

from mnemobus.actors.lib.text.regression import Regression

_KEPT = 24


def fit_once(patch):
    fit, fitted = Regression.__init__, {}

    @wraps(fit)
    def fit_or_copy(regression, texts, vectors, labels, classes):
        key = (tuple(texts), vectors is None or sha256(vectors.tobytes()).digest(), tuple(labels), classes)
        if state := fitted.pop(key, None):
            for name, value in state.items():
                setattr(regression, name, value)
        else:
            fit(regression, texts, vectors, labels, classes)
        fitted[key] = dict(vars(regression))
        for oldest in list(fitted)[:-_KEPT]:
            fitted.pop(oldest, None)

    patch.setattr(Regression, "__init__", fit_or_copy)
