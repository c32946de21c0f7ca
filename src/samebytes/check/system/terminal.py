"""Putting what a command did into words that are safe to show."""

import signal

LINE_WIDTH = 200


def printable(line: str) -> str:
    """What a command printed must not steer the terminal that shows the report."""
    shown = "".join(
        c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line[:LINE_WIDTH]
    )
    return f"{shown}..." if len(line) > LINE_WIDTH else shown


def ending(status: int | None) -> str:
    if status is None:
        return "timed out"
    if status < 0:
        return f"died of {signal.strsignal(-status) or -status}"
    return f"exited with {status}"
