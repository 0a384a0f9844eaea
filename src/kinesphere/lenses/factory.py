"""Construction of an ideal lens from its name."""

from kinesphere.lenses.defaults import DEFAULT_FOV_DEGREES
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.pinhole import Pinhole

_CONSTRUCTORS = {"pinhole": Pinhole.from_fov, "fisheye": Fisheye.from_fov, "dual-fisheye": DualFisheye.from_fov}


def create_lens(name: str, size: tuple[int, int], fov: float | None = None) -> Lens:
    """Return a centered, undistorted lens. `name` is one of `LENS_NAMES`; a panorama ignores `fov`."""
    if name == "equirectangular":
        return Equirectangular(size)
    return _CONSTRUCTORS[name](size, DEFAULT_FOV_DEGREES[name] if fov is None else fov)  # type: ignore[operator]
