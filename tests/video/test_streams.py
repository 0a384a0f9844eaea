"""Streams are read from servers that these tests start on the loopback interface."""

import re
import socket
import ssl
import subprocess
import threading
import traceback
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import cv2
import numpy as np
import pytest

from kinesphere.errors import KinesphereError
from kinesphere.video import streams
from kinesphere.video.source import open_source
from kinesphere.video.streams import open_stream
from kinesphere.video.urls import redact_url

IMAGE = np.repeat([[[200, 40, 40], [40, 200, 40]]], 32, axis=1).repeat(48, 0).astype(np.uint8)


def encode_video(path, ticks=range(30), rotation=0, **metadata):
    with av.open(path, "w", container_options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream("libx264", 30, width=64, height=48)
        stream.set_display_rotation(rotation)
        stream.metadata.update(metadata)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(IMAGE)
            frame.pts = tick
            frame.time_base = Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path.read_bytes()


@contextmanager
def serve_bytes(content, has_length=True, tls_context=None, status=200):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            if has_length:
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(("suffix", "has_length"), [("mp4", True), ("mp4", False), ("ts", True), ("h264", True)])
def test_finite_file_loses_no_frame(tmp_path, suffix, has_length):
    with serve_bytes(encode_video(tmp_path / f"a.{suffix}", range(90)), has_length) as address:
        stream = open_stream(f"http://{address}/")
        assert len(list(stream.sample_images([0.1, 0.9]))) == 2
        np.testing.assert_allclose([frame.time for frame in stream.iter_frames()], np.arange(90) / 30, atol=1e-3)
    assert not stream.drops_frames
    assert stream.damage == ""


def test_truncated_file_is_reported(tmp_path):
    with serve_bytes(encode_video(tmp_path / "a.mp4", range(90))[:-600]) as address:
        stream = open_stream(f"http://{address}/")
        assert len(list(stream.iter_frames())) < 90
    assert stream.damage.startswith("http-127.0.0.1 is")


@pytest.mark.parametrize("start_seconds", [(1, 1), (100, 1), (1, 100)])
def test_live_time_continues_after_restart(tmp_path, start_seconds):
    parts = [encode_video(tmp_path / "a.ts", range(30 * start, 30 * start + 30)) for start in start_seconds]
    with serve_bytes(b"".join(parts), has_length=False) as address:
        stream = open_stream(f"http://{address}/")
        frames = list(stream.iter_frames())
    assert stream.drops_frames
    assert (frames[-1].index, frames[-1].time) == (59, pytest.approx(59 / 30, abs=1e-3))
    assert len(frames) + stream.dropped_frame_count == 60


def test_stream_applies_rotation_tag(tmp_path):
    with serve_bytes(encode_video(tmp_path / "a.mp4", rotation=90)) as address:
        image = open_stream(f"http://{address}/").first_image.rgb()
    np.testing.assert_allclose(image[[8, -8], 8], np.rot90(IMAGE)[[8, -8], 8], atol=8)


def test_stream_reads_spherical_tag(tmp_path):
    xml = "<GSpherical:ProjectionType>equirectangular</GSpherical:ProjectionType>"
    with serve_bytes(encode_video(tmp_path / "a.mkv", spherical_video=xml)) as address:
        assert open_stream(f"http://{address}/").metadata.projection == "equirectangular"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A self-signed certificate's path, and a server context that presents it."""
    directory = tmp_path_factory.mktemp("tls")
    arguments = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *arguments.split(), "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "cert.pem", directory / "key.pem")
    return str(directory / "cert.pem"), context


@pytest.mark.parametrize("trust_store", ["SSL_CERT_FILE", "certifi"])
def test_https_accepts_trusted_certificate(tmp_path, monkeypatch, certificate, trust_store):
    path, context = certificate
    if trust_store == "certifi":
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setattr(streams.certifi, "where", lambda: path)
    else:
        monkeypatch.setenv("SSL_CERT_FILE", path)
    with serve_bytes(encode_video(tmp_path / "a.mp4"), tls_context=context) as address:
        assert len(list(open_stream(f"https://{address}/").iter_frames())) == 30


def test_https_rejects_untrusted_certificate(tmp_path, monkeypatch, certificate):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    server = serve_bytes(encode_video(tmp_path / "a.mp4"), tls_context=certificate[1])
    with server as address, pytest.raises(KinesphereError, match="SSL_CERT_FILE"):
        open_stream(f"https://{address}/")


def test_srt_is_rejected():
    with serve_bytes(b"") as address, pytest.raises(KinesphereError, match="srt:// protocol is not supported"):
        open_stream(f"srt://{address}")


def test_rtsp_requests_tcp_first():
    transports = []

    def answer_requests(server):
        with server.accept()[0] as connection:
            while not transports and (request := connection.recv(4096).decode()):
                transports.extend(re.findall(r"Transport: ([\w/]+)", request))
                description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
                body = description if request.startswith("DESCRIBE") else ""
                status = "404 Not Found" if transports else "200 OK"
                sequence = re.search(r"CSeq: \d+", request)[0]
                connection.sendall(
                    f"RTSP/1.0 {status}\r\n{sequence}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
                )

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer_requests, args=(server,), daemon=True).start()
        with pytest.raises(KinesphereError):
            open_stream(f"rtsp://127.0.0.1:{server.getsockname()[1]}/stream")
    assert transports == ["RTP/AVP/TCP"]


@pytest.mark.parametrize("password", ["sesame", "ses[ame", "ses]a@me"])
@pytest.mark.parametrize("open_input", [open_stream, open_source])
def test_errors_omit_password(password, open_input):
    with serve_bytes(b"", status=404) as address, pytest.raises(KinesphereError) as error_info:
        open_input(f"http://user:{password}@{address}/a?token={password}")
    assert password not in "".join(traceback.format_exception(error_info.value))
    assert error_info.value.__context__ is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rtsp://user:p[ss@camera.invalid:554/a?key=secret", "rtsp://camera.invalid"),
        ("http:/user:secret@camera.invalid/a", "http://camera.invalid"),
        ("http://user:12/secret@camera.invalid/a", "http://..."),
        ("C:/videos/a@b.mp4", "C:/videos/a@b.mp4"),
    ],
)
def test_redact_url_keeps_only_host(name, expected):
    assert redact_url(name) == expected


@pytest.mark.parametrize(("camera_size", "expected_size"), [(None, (1280, 720)), ((320, 240), (320, 240))])
def test_linux_camera_opens_at_requested_size(monkeypatch, camera_size, expected_size):
    class FakeCamera:
        def __init__(self, _):
            self.properties = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}
            self.set = self.properties.__setitem__

        def read(self):
            shape = self.properties[cv2.CAP_PROP_FRAME_HEIGHT], self.properties[cv2.CAP_PROP_FRAME_WIDTH], 3
            return True, np.zeros(shape, np.uint8)

        def release(self):
            pass

    monkeypatch.setattr(streams.sys, "platform", "linux")
    monkeypatch.setattr(cv2, "VideoCapture", FakeCamera)
    assert open_stream("camera:0", camera_size=camera_size).size == expected_size
