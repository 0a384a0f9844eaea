"""The skeleton, the result of tracking, and the geometry and metrics on them."""

from functools import partial

from kinesphere.lazy_imports import import_submodule

__getattr__ = partial(import_submodule, __name__)
