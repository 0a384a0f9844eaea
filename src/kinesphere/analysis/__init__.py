"""Reports on one person's motion. docs/analysis.md defines their measures."""

from functools import partial

from kinesphere.lazy_imports import import_submodule

__getattr__ = partial(import_submodule, __name__)
