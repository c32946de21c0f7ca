"""A log as a terminal or a CI service saved it gives what the clean log gives, or is refused."""

import re
from contextlib import suppress
from functools import cache
from itertools import zip_longest

import pytest

from samebytes import InputError, diff
from tests.compare.test_pass_logs import NESTED, PROGRAM, log

HEADER = "// -----// IR Dump"
CALL = "    call @external"


@cache
def clean(*flags, program=PROGRAM):
    text = log(NESTED, "--mlir-disable-threading", *flags, program=program)
    return text[text.index(HEADER) :]


def answer(*logs):
    return re.sub(r", line \d+", "", diff(*logs))


def each_line(form):
    return lambda text: "".join(form(n, line) + "\n" for n, line in enumerate(text.splitlines()))


def before(mark, noise):
    return lambda text: text.replace(mark, noise + mark)


def at_the_end(prefix, last_prefix):
    def saved(text):
        last = text.count("\n", 0, text.rindex(HEADER)) + 3
        return each_line(lambda n, line: (prefix if n < last else last_prefix) + line)(text)

    return saved


def both(first, second):
    return lambda text: second(first(text))


GITHUB = each_line(lambda n, line: f"2027-01-02T10:{n // 60:02}:{n % 60:02}.1234567Z {line}")

SAVED = {
    "GitHub": GITHUB,
    "Jenkins": each_line(lambda n, line: f"[2027-01-02T10:00:00.{n:03}Z] {line}"),
    "Docker": each_line(lambda n, line: f"#12 {n * 0.37:.3f} {line}"),
    "syslog": at_the_end("Jan 31 23:59:59 opt[7]: ", "Feb  1 00:00:00 opt[7]: "),
    "a new day": at_the_end("Mon 31 Jan: ", "Tue 1 Feb: "),
    "noon": at_the_end("11:59:59 AM: ", "12:00:00 PM: "),
    "elapsed": each_line(lambda n, line: f"[{f'{n // 6}m' if n > 5 else ''}{n % 6 * 9}s] {line}"),
    "padded seconds": each_line(lambda n, line: f"[{n * 1.3:7.2f}] {line}"),
    "cat -n": each_line(lambda n, line: f"{n + 1:6}\t{line}"),
    "torchrun": each_line(lambda _, line: f"[rank0]:{line}"),
    "ctest": each_line(lambda _, line: f"12: {line}"),
    "lit": each_line(lambda _, line: f"# | {line}".rstrip()),
    "a script's name": each_line(lambda _, line: f"build.sh {line}"),
    "indented": each_line(lambda _, line: f"    {line}"),
    "colours": each_line(lambda _, line: f"\x1b[0K\x1b[1;91m{line}\x1b[0m"),
    "a coloured prefix": each_line(lambda _, line: f"\x1b[36m(Worker pid=77)\x1b[0m {line}"),
    "pytest's dots": before(HEADER, "func_test.py ."),
    "a logger's first line": before(HEADER, "INFO:root:"),
    "a progress bar": before(HEADER, "\r 50%|#####     | 1/2"),
    "a progress bar and a prefix": both(before(HEADER, " 50%|#####     | 1/2"), GITHUB),
    "a warning in a dump": before("    %0 =", "warning: the cache is not writable\n"),
    "a warning after a header": lambda text: text.replace("- //\n", "- //\nwarning: no cache\n"),
    "a warning with no prefix": both(GITHUB, lambda text: text.replace("{\n", "{\nretrying\n")),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "a terminal's line ends": lambda text: text.replace("\n", "\r\r\n"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "a web page": lambda text: text.replace(" ", "\xa0"),
    "Latin-1": lambda text: before(HEADER, "r\xe9pertoire\n")(text).encode("latin-1"),
}


@pytest.mark.parametrize("flags", [[], ["--mlir-print-debuginfo"], ["--mlir-print-op-generic"]])
@pytest.mark.parametrize("form", SAVED)
def test_it_gives_what_the_clean_log_gives(form, flags):
    text = clean(*flags)
    saved = SAVED[form](text)
    assert saved != text
    assert "=== Canonicalizer on @folds" in answer(text)
    assert answer(saved) == answer(text)
    assert answer(text, saved) == ""


def test_lines_are_those_of_the_file():
    assert diff(GITHUB(clean())) == diff(clean())
    line = int(re.search(r"line (\d+)", diff("noise\n\n" + clean()))[1])
    assert "Canonicalizer" in clean().splitlines()[line - 4]


@pytest.mark.parametrize("names", [("[rank0]:", "[rank1]:"), ("web | ", "db  | ")])
def test_processes_that_print_at_once_are_told_apart(names):
    logs = clean(), clean(program=PROGRAM.replace("constant 7", "constant 9"))
    rows = zip_longest(*[each.splitlines() for each in logs], fillvalue="")
    mixed = "".join(
        f"{name}{line}\n" for row in rows for name, line in zip(names, row, strict=True)
    )
    assert answer(GITHUB(mixed)) == answer("".join(logs))


DAMAGED = {
    "cut short": lambda text: text[: text.index(CALL, text.rindex(HEADER))],
    "header of a dump is cut": lambda text: text.replace("(cse) //-----", "(cse)\n//-----"),
    "beginning is missing": lambda text: text.split("\n", 4)[4],
    "runs into": before(CALL, "."),
    "interrupts": before(CALL, "train.py:3: UserWarning: slow\n  warnings.warn(\n"),
    "mixed with another": each_line(lambda _, line: f"{line}\n{line}"),
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_a_damaged_log_is_refused_by_name(fault, tmp_path):
    (good := tmp_path / "good.log").write_text(clean())
    (bad := tmp_path / "bad.log").write_text(DAMAGED[fault](clean()))
    for logs in ([bad], [good, bad], [bad, good]):
        with pytest.raises(InputError, match=fault) as caught:
            diff(*logs)
        assert caught.value.file == str(bad)
        assert caught.value.line


@pytest.mark.parametrize("noise", ["\r 50%|##| ", "warning: slow\n"])
def test_noise_anywhere_in_a_header_loses_no_dump(noise):
    text = clean()
    start = text.rindex(HEADER)
    for place in range(start + 1, text.index("\n", start)):
        with suppress(InputError):
            assert answer(text, text[:place] + noise + text[place:]) == ""
