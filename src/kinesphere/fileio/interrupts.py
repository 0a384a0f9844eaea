"""Signal handling that lets a run save its work before the process exits."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SIGNAL_EXIT_CODE_OFFSET = 128


class StopEvent(threading.Event):
    """An event that records which signal set it."""

    signal_number: int = signal.SIGINT

    def raise_if_set(self) -> None:
        """Raise `KeyboardInterrupt` after SIGINT, or `SystemExit` after SIGTERM or SIGHUP."""
        if not self.is_set():
            return
        if self.signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(_SIGNAL_EXIT_CODE_OFFSET + self.signal_number)


@contextmanager
def catch_stop_signals() -> Iterator[StopEvent]:
    """Within the block, SIGINT, SIGTERM and SIGHUP only set the event. A further SIGINT raises `KeyboardInterrupt`.

    SIGTERM and SIGHUP never raise, because supervisors and shells often deliver them twice.
    """
    stop_event = StopEvent()

    def request_stop(signal_number: int, _frame: FrameType | None) -> None:
        if not stop_event.is_set():
            stop_event.signal_number = signal_number
            stop_event.set()
        elif signal_number == signal.SIGINT:
            raise KeyboardInterrupt

    with _install_handler([signal.SIGINT, *_TERMINATION_SIGNALS], request_stop):
        yield stop_event


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Within the block, the first SIGTERM or SIGHUP raises `SystemExit`, so that `finally` clauses run."""
    with _install_handler(_TERMINATION_SIGNALS, _raise_system_exit):
        yield


def _raise_system_exit(signal_number: int, _frame: FrameType | None) -> None:
    for number in _TERMINATION_SIGNALS:
        if signal.getsignal(number) is _raise_system_exit:
            signal.signal(number, signal.SIG_IGN)  # a repeated signal must not abort the cleanup
    raise SystemExit(_SIGNAL_EXIT_CODE_OFFSET + signal_number)


@contextmanager
def _install_handler(signal_numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Replace default handlers only: an ignored signal (`nohup`) or an application's handler is left as it is."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal_numbers:
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler, _raise_system_exit):
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
