"""Running the weft command in the current folder."""

import os
import subprocess


def weft(*arguments, **options):
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    command = [os.environ["WEFT"], *arguments]
    return subprocess.run(command, text=True, timeout=60, check=False, **options)


def output_of(*arguments):
    result = weft(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def refusal_of(*arguments, status=1, **options):
    """The one line that the command prints, without the program's name."""
    result = weft(*arguments, **options)
    assert result.returncode == status, result.stderr
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    assert line.startswith("weft: ")
    return line.removeprefix("weft: ")
