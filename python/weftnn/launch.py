"""Runs a program that was written for ONNX Runtime on weft: a Python script or any command."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from weftnn._replace import FOLDER

__all__: list[str] = []  # It is only a command.


def _plain_folder() -> Path:
    """The loader splits its lists at spaces and colons, so a folder that has one is reached through a link."""
    if not {" ", ":"} & set(str(FOLDER)):
        return FOLDER
    (link := Path(tempfile.mkdtemp(prefix="weft-"), FOLDER.name)).symlink_to(FOLDER)
    return link


def environment() -> dict[str, str]:
    """The caller's, with the variables by which Python and native programs find ONNX Runtime."""
    folder = _plain_folder()
    library = str(folder / "onnxruntime/capi/libonnxruntime.so")
    # Only preloading by a path wins over a copy that a program has a path to.
    firsts = {"PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(folder / "onnxruntime/capi"), "LD_PRELOAD": library}
    lists = {name: os.pathsep.join(filter(None, [first, os.environ.get(name)])) for name, first in firsts.items()}
    return os.environ | lists | {"ORT_LIB_PATH": library, "ORT_DYLIB_PATH": library}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m weftnn.launch", description=__doc__)
    parser.add_argument("program", help="a file that ends in .py, or a command")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the program's own")
    program = parser.parse_args(sys.argv[1:2]).program
    command = [sys.executable, *sys.argv[1:]] if program.lower().endswith(".py") else sys.argv[1:]
    try:
        os.execvpe(command[0], command, environment())
    except OSError as error:
        parser.exit(127, f"{parser.prog}: cannot run {program}: {error.strerror}\n")


if __name__ == "__main__":
    main()
