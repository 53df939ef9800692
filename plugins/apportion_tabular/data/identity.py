"""Whether all that a model and its scorer depend on can be named, and if so a fingerprint."""

import importlib
import inspect
import io
import pickle
from annotationlib import Format
from typing import Any

import cloudpickle
import joblib

# A release of each of these fixes its behaviour. The user's own code can change at any moment,
# along with the globals and files that it reads.
_LIBRARIES = {"catboost", "lightgbm", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "xgboost"}
_PYTHON = {"builtins", "collections", "copyreg", "datetime", "functools", "types", "zoneinfo"}


class _Inspector(pickle.Pickler):
    """Notes the package of each class and function that an object refers to."""

    def __init__(self) -> None:
        # Arrays go out of band, so that none is copied.
        super().__init__(io.BytesIO(), protocol=5, buffer_callback=lambda _: None)
        self.packages = {"numpy", "scipy", "sklearn"}
        self.is_seeded = True

    def reducer_override(self, item: Any) -> Any:
        if callable(item) and (module := getattr(item, "__module__", None)):
            self.packages.add(module.partition(".")[0])
        takes_seed = inspect.isfunction(item) and (
            "random_state" in inspect.signature(item, annotation_format=Format.STRING).parameters
        )
        if takes_seed or getattr(item, "random_state", 0) is None:
            self.is_seeded = False
        return NotImplemented

    def reads(self, item: Any) -> bool:
        try:
            self.dump(item)
        except pickle.PicklingError, AttributeError, TypeError:
            return False
        return True

    @property
    def saw_only_libraries(self) -> bool:
        return self.packages <= _LIBRARIES | _PYTHON


def is_repeatable(*parts: Any) -> bool:
    """Whether these are known not to be random: they hold only libraries' code, with seeds."""
    inspector = _Inspector()
    return inspector.reads(parts) and inspector.saw_only_libraries and inspector.is_seeded


def fingerprint_of(facts: Any, vouched: str | None = None) -> str | None:
    """A digest of `facts` and their libraries' versions.

    If they hold any other code there is none, unless the user has named its version in `vouched`.
    """
    inspector = _Inspector()
    if not inspector.reads(facts):
        if vouched is None:
            return None
        facts = cloudpickle.dumps(facts)  # it takes lambdas, along with what they close over
    if vouched is None and not inspector.saw_only_libraries:
        return None
    used = sorted(inspector.packages & _LIBRARIES)
    versions = [(name, importlib.import_module(name).__version__) for name in used]
    return str(joblib.hash((vouched, versions, facts), "sha1"))
