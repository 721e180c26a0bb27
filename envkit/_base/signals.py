"""Turning signals into an exception, so that clean-up runs."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class SignalInterrupt(KeyboardInterrupt):
    """A signal to stop, with the exit status that a shell would give it."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.exit_status = 128 + number


@contextlib.contextmanager
def on_stop(action: Callable[[int], None]) -> Iterator[None]:
    """Call `action` with the number of each SIGINT, SIGTERM or SIGHUP during the block."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda received, frame: action(received))
        for number in _STOP_SIGNALS
        if in_main_thread and signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def interruptible() -> contextlib.AbstractContextManager[None]:
    """Raise `SignalInterrupt` for a signal to stop during the block."""

    def stop(number: int) -> None:
        raise SignalInterrupt(number)

    return on_stop(stop)


def uninterrupted() -> contextlib.AbstractContextManager[None]:
    """Ignore signals to stop during the block."""
    return on_stop(lambda number: None)
