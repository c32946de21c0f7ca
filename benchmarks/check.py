"""How long a verdict of `samebytes check` takes, beside one plain run of its command.

python benchmarks/check.py .venv/bin/samebytes 'llc-22 in.ll -o -' ...
"""

import argparse
import shlex
import statistics
import subprocess
import time

from measure import print_row
from prerequisites import require

VERDICTS = {0: "no difference", 1: "differs"}


def timed(command: list[str]) -> tuple[float, int]:
    """Its wall time and its exit status."""
    began = time.monotonic()
    status = subprocess.run(command, input=b"", capture_output=True, check=False).returncode
    return time.monotonic() - began, status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", help="the command of any install")
    parser.add_argument("commands", nargs="+", help="each is one command to check, quoted")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    require(options.samebytes)
    print_row("command", "verdict", "check", "a plain run", "time")
    print_row(*["---"] * 5)
    for command in options.commands:
        words, rounds = shlex.split(command), []
        for _ in range(options.rounds):
            seconds, status = timed([options.samebytes, "check", "--quiet", "--", *words])
            if status not in VERDICTS:
                raise SystemExit(f"check gave no verdict for {command}")
            rounds.append((seconds, timed(words)[0]))
        ours, plain = map(statistics.median, zip(*rounds, strict=True))
        print_row(
            command, VERDICTS[status], f"{ours:.2f} s", f"{plain:.3f} s", f"{ours / plain:.0f}x"
        )


if __name__ == "__main__":
    main()
