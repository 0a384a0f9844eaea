"""The preview window of live tracking."""

from PIL import Image

from kinesphere.errors import KinesphereError
from kinesphere.pipeline.live import LiveFrame
from kinesphere.visualization.overlay import Overlay

_WINDOW_SIZE = 1100  # pixels along the longer side
_MIN_REDRAW_INTERVAL_SECONDS = 0.05  # results arrive in pairs, and the first would be overdrawn at once


class PreviewWindow:
    def __init__(self) -> None:
        try:
            import tkinter

            self._root = tkinter.Tk()
        except Exception as error:  # an ImportError, or a TclError if there is no display
            raise KinesphereError(f"Cannot open a window ({error}): give --no-window.") from error
        self._root.title("kinesphere")
        self._root.protocol("WM_DELETE_WINDOW", self._request_close)
        self._label = tkinter.Label(self._root, borderwidth=0)
        self._label.pack()
        self._is_open = True
        self._next_redraw_time = 0.0
        self._overlay: Overlay | None = None

    def show_frame(self, frame: LiveFrame) -> bool:
        """Draw `frame`, and return whether the window is still open."""
        from PIL import ImageTk

        if frame.time < self._next_redraw_time:
            return self._is_open
        self._next_redraw_time = frame.time + _MIN_REDRAW_INTERVAL_SECONDS
        self._overlay = self._overlay or Overlay(frame.motion, _WINDOW_SIZE)
        self._overlay.update_motion(frame.motion)
        if not self._label["image"]:
            self._image = ImageTk.PhotoImage("RGB", self._overlay.size)
            self._label.configure(image=self._image)
        self._image.paste(Image.fromarray(self._overlay.draw_frame(frame.picture, 0, frame.people)))
        self._root.update()
        return self._is_open

    def _request_close(self) -> None:
        self._is_open = False
