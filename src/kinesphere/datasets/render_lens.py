"""The lens of a rendered dataset."""

from kinesphere.errors import KinesphereError
from kinesphere.lenses.defaults import LENS_NAMES
from kinesphere.lenses.factory import create_lens
from kinesphere.lenses.lens import Lens

_DEFAULT_SIZES = {
    "pinhole": (640, 480),
    "fisheye": (512, 512),
    "equirectangular": (256, 128),
    "dual-fisheye": (512, 256),
}
_DUAL_FISHEYE_FOV_DEGREES = 195.0  # Rendered datasets record this default, so resuming them depends on it.
_MIN_IMAGE_SIZE = 16


def create_render_lens(
    worn: bool, name: str | None = None, size: tuple[int, int] | None = None, fov: float | None = None
) -> Lens:
    """Return the lens for `RenderSettings`. `name` defaults to equirectangular if `worn`, and otherwise to pinhole."""
    name = name or ("equirectangular" if worn else "pinhole")
    if name not in LENS_NAMES:
        raise KinesphereError(f"Invalid lens={name!r}: expected one of {', '.join(LENS_NAMES)}.")
    width, height = size or _DEFAULT_SIZES[name]
    if min(width, height) < _MIN_IMAGE_SIZE or width % 2 or height % 2:
        raise KinesphereError(
            f"Invalid size={width}x{height}: expected two even numbers of at least {_MIN_IMAGE_SIZE}."
        )
    if name in ("equirectangular", "dual-fisheye") and width != 2 * height:
        raise KinesphereError(f"A 360° image is twice as wide as high: expected size={2 * height}x{height}.")
    if name == "equirectangular" and fov is not None:
        raise KinesphereError("An equirectangular image shows the whole sphere: omit fov.")
    if name == "dual-fisheye" and fov is None:
        fov = _DUAL_FISHEYE_FOV_DEGREES
    return create_lens(name, (width, height), fov)
