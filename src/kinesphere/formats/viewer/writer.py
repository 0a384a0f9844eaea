"""Writing the viewer: one HTML file that contains the video, the motion and the code that shows them."""

import base64
import html
import json
import tempfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from string import Template
from typing import BinaryIO

from kinesphere.formats.viewer.embedded_video import write_embedded_video
from kinesphere.formats.viewer.page_data import build_manifest, encode_person
from kinesphere.motion.motion import Motion
from kinesphere.motion.resampling import estimate_frame_rate
from kinesphere.motion.world import WorldPose
from kinesphere.video.source import Source
from kinesphere.visualization.overlay_files import check_has_frames, compute_playback_times

_PAGE_DIRECTORY = Path(__file__).parent / "page"
_LIBRARY_FILES = ("three.core.js", "three.module.js")
_SCRIPT_FILES = ("data.js", "canvas.js", "orbit.js", "scene.js", "video.js", "plots.js", "player.js")
_CHUNK_BYTES = 3 << 20  # per element, because browsers limit the length of a string


def write_viewer(motion: Motion, poses: Sequence[WorldPose], source: Source | None, path: Path) -> None:
    """Write the page. If `source` is None, it has only the 3D view and the plots."""
    check_has_frames(motion)
    playback_times = compute_playback_times(motion.times, max_gap_seconds=1 / estimate_frame_rate(motion.times))
    page = Template(_read_page_file("page.html")).substitute(
        title=html.escape(motion.source or "Motion"),
        style=_read_page_file("page.css"),
        license=_read_page_file("three.LICENSE"),
        script="\n".join(map(_read_page_file, _SCRIPT_FILES)),
    )
    manifest = json.dumps(build_manifest(motion, poses, playback_times), separators=(",", ":"))
    with path.open("wb") as output:
        output.write(page.encode(errors="replace"))
        _embed_file(output, "manifest", BytesIO(manifest.encode()))
        for name in _LIBRARY_FILES:
            _embed_file(output, name, BytesIO((_PAGE_DIRECTORY / name).read_bytes()))
        for pose in poses:
            for name, array in encode_person(motion, pose, include_pixels=source is not None).items():
                _embed_file(output, name, BytesIO(array.tobytes()))
        if source is not None:
            with tempfile.TemporaryDirectory() as directory:
                video_path = Path(directory) / "video.mp4"
                write_embedded_video(motion, source, playback_times, video_path)
                with video_path.open("rb") as video:
                    _embed_file(output, "video", video)


def _read_page_file(name: str) -> str:
    return (_PAGE_DIRECTORY / name).read_text(encoding="utf-8")


def _embed_file(output: BinaryIO, name: str, content: BinaryIO) -> None:
    """Append `content` as base64 elements. The page concatenates all elements with the same `name`."""
    start_tag = f'<script type="text/plain" data-file="{name}">'.encode()
    while chunk := content.read(_CHUNK_BYTES):
        output.writelines([start_tag, base64.b64encode(chunk), b"</script>\n"])
