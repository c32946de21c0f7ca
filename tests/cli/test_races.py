"""What `races` does without TileLang. The rest is in tests/tir/tilelang."""

import sys

import pytest

from tests.support import tools


def races(*arguments, **options):
    return tools.run(sys.executable, "-m", "samebytes", "races", *arguments, **options)


def test_no_kernel_is_no_proof(tmp_path):
    result = races(
        "--junit", junit := tmp_path / "out.xml", "--", sys.executable, "-c", "raise SystemExit(4)"
    )
    assert result.returncode == 3
    assert "compiled no kernel" in result.stdout
    assert "ended with status 4" in result.stdout
    assert "ended with status 4" in junit.read_text()
    assert "pass --gpu" in result.stderr


def test_the_commands_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 7")
    code = "import sitecustomize, sys; print(sitecustomize.MARK, 'samebytes' in sys.modules)"
    path = f"{tmp_path}:{tools.ROOT / 'src'}"
    assert races("--", sys.executable, "-c", code, env={"PYTHONPATH": path}).stdout.startswith(
        "7 False"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["--", "no-such-program"], "cannot run 'no-such-program'"),
        (["--", __file__], "put `python` before it"),
        (["--gpu", "H100", "--", "true"], "no GPU is called 'H100'"),
        (["--gpu", "mi300", "--", "true"], "sm_121, gfx906"),
        (["--known", __file__, "--", "true"], "expected the JSON that --json writes"),
    ],
)
def test_bad_usage_is_named(arguments, message):
    result = races(*arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
