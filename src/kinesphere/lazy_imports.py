"""Imports submodules on attribute access, so that `kinesphere.motion.angles` works after `import kinesphere`."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType


def import_submodule(package_name: str, name: str) -> ModuleType:
    """Serve as the module-level `__getattr__` of a package."""
    if not name.isidentifier() or name.startswith("_") or find_spec(f"{package_name}.{name}") is None:
        raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
    return import_module(f"{package_name}.{name}")
