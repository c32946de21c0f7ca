"""Letting a signal end a check only by unwinding it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def unwind_once() -> None:
    """The first of `ENDINGS` acts as Ctrl-C does. Later ones would only disturb the clean-up."""

    def unwind(*_: object) -> None:
        for each in ENDINGS:
            signal.signal(each, lambda *_: None)
        raise KeyboardInterrupt

    for each in ENDINGS:
        signal.signal(each, unwind)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off `ENDINGS` until the block ends."""
    pending: list[int] = []
    try:
        usual = {
            each: signal.signal(each, lambda number, _: pending.append(number)) for each in ENDINGS
        }
    except ValueError:  # Not the main thread, which is the only one that they interrupt.
        usual = {}
    try:
        yield
    finally:
        for each, handler in usual.items():
            signal.signal(each, handler)
        if pending:
            signal.raise_signal(pending[0])
