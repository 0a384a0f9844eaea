"""ELAN annotation files (EAF 3.0), with tiers for each person, the linked video and a linked time series."""

import logging
import mimetypes
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from kinesphere.analysis.signing.annotations import Annotation, build_tiers
from kinesphere.analysis.signing.signals import SigningSignals, compute_signing_signals
from kinesphere.formats.elan_time_series import CONFIG_SUFFIX, CURVES_SUFFIX, write_time_series
from kinesphere.formats.elan_xml import format_relative_url, format_url, write_xml
from kinesphere.formats.exporter import ExportContext, get_sidecar_path
from kinesphere.motion.motion import Motion
from kinesphere.motion.resampling import estimate_frame_rate
from kinesphere.video.source import Source, open_source
from kinesphere.video.still_images import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

_SCHEMA_ATTRIBUTES = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_LINGUISTIC_TYPE = "kinesphere"
_ELAN_VIDEO_TYPES = ("video/mp4", "video/mpeg", "video/quicktime")


def write_elan(context: ExportContext, path: Path) -> None:
    """Write the annotation file to `path`, and its time series beside `context.output_path`."""
    output_path = context.output_path
    video_path = _find_video(context)
    motion = context.motion
    frame_rate = estimate_frame_rate(motion.times)
    signals = {person.id: compute_signing_signals(motion, person, frame_rate) for person in motion.people}
    time_scale = _compute_time_scale(motion, video_path)

    date = datetime.now(UTC).isoformat(timespec="seconds")
    document = Element("ANNOTATION_DOCUMENT", _SCHEMA_ATTRIBUTES, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if video_path:
        mime_type, _ = mimetypes.guess_file_type(video_path)
        SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            MEDIA_URL=format_url(video_path),
            RELATIVE_MEDIA_URL=format_relative_url(video_path, output_path.parent),
            MIME_TYPE=mime_type if mime_type in _ELAN_VIDEO_TYPES else "video/*",
        )
    for suffix, mime_type in ((CURVES_SUFFIX, "text/plain"), (CONFIG_SUFFIX, "text/xml")):
        sidecar_path = get_sidecar_path(output_path, suffix)
        SubElement(
            header,
            "LINKED_FILE_DESCRIPTOR",
            LINK_URL=format_url(sidecar_path),
            RELATIVE_LINK_URL=format_relative_url(sidecar_path, output_path.parent),
            MIME_TYPE=mime_type,
        )
    annotation_count = _add_tiers(document, signals, time_scale)
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(annotation_count)
    SubElement(
        document,
        "LINGUISTIC_TYPE",
        LINGUISTIC_TYPE_ID=_LINGUISTIC_TYPE,
        TIME_ALIGNABLE="true",
        GRAPHIC_REFERENCES="false",
    )
    write_xml(document, path)
    write_time_series(replace(motion, times=motion.times * time_scale), signals, output_path, date)


def _find_video(context: ExportContext) -> Path | None:
    """Return the video to link. If none is given, ELAN looks for its name beside the output, and then asks."""
    source = context.source
    path = Path(source.path) if isinstance(source, Source) else source
    if path is None:
        name = Path(context.motion.source).name
        mime_type, _ = mimetypes.guess_file_type(name)
        return context.output_path.parent / name if mime_type and mime_type.startswith("video/") else None
    return path if path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES else None


def _compute_time_scale(motion: Motion, video_path: Path | None) -> float:
    """Return the video's playback seconds per second of `motion`. They differ for slow motion."""
    if motion.fps_override is None or video_path is None:
        return 1
    if not video_path.is_file():
        logger.warning(
            "The ELAN times assume playback at fps=%g: give %s as the video.", motion.fps_override, motion.source
        )
        return 1
    return motion.fps_override / open_source(video_path).frame_rate


def _add_tiers(document: Element, signals: dict[int, SigningSignals], time_scale: float) -> int:
    """Add the time slots and the tiers to `document`, and return the number of annotations."""
    time_order = SubElement(document, "TIME_ORDER")
    boundaries = []  # each annotation has its own two slots, so that moving one in ELAN moves no other
    annotation_count = 0
    for person_id, name, annotations in _iter_tiers(signals):
        participant = f"person {person_id}"
        tier = SubElement(
            document,
            "TIER",
            TIER_ID=f"{participant} {name}",
            PARTICIPANT=participant,
            ANNOTATOR="kinesphere",
            LINGUISTIC_TYPE_REF=_LINGUISTIC_TYPE,
        )
        for annotation in annotations:
            start, end = (round(1000 * time_scale * seconds) for seconds in (annotation.start, annotation.end))
            if start < end:
                annotation_count += 1
                parent = SubElement(tier, "ANNOTATION")
                element = SubElement(parent, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=f"a{annotation_count}")
                SubElement(element, "ANNOTATION_VALUE").text = annotation.value
                boundaries += [(start, element, "TIME_SLOT_REF1"), (end, element, "TIME_SLOT_REF2")]
    for number, (milliseconds, element, attribute) in enumerate(sorted(boundaries, key=lambda item: item[0]), 1):
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(milliseconds))
        element.set(attribute, f"ts{number}")
    return annotation_count


def _iter_tiers(signals: dict[int, SigningSignals]) -> Iterator[tuple[int, str, list[Annotation]]]:
    for person_id, person_signals in signals.items():
        for name, annotations in build_tiers(person_signals).items():
            yield person_id, name, annotations
