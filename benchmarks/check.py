"""How long a verdict of `samebytes check` takes, beside another install's."""

import argparse
import shlex
import statistics
import subprocess
import time

from measure import print_row
from prerequisites import require


def seconds(samebytes: str, arguments: list[str]) -> float:
    command = [samebytes, "check", "--quiet", *arguments]
    began = time.monotonic()
    result = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1):
        raise SystemExit(f"{shlex.join(command)} gave no verdict:\n{result.stdout}{result.stderr}")
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samebytes", help="the command of any install")
    parser.add_argument("peer", help="the command of another")
    parser.add_argument("checks", nargs="+", help="each has the arguments of one check, quoted")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    require(options.samebytes, options.peer)
    print_row("check", "samebytes", "peer", "time")
    print_row(*["---"] * 4)
    for check in options.checks:
        rounds = [
            [seconds(each, shlex.split(check)) for each in (options.samebytes, options.peer)]
            for _ in range(options.rounds)
        ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print_row(check, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
