"""The weft command, as the package installs it: this fetches what hf:// names, and the native program does the rest."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from weftnn._core import Error
from weftnn._hub import PREFIX, fetch

__all__: list[str] = []  # It is only a command.


def main() -> None:
    try:
        fetched = {argument: str(fetch(argument)) for argument in sys.argv[1:] if argument.startswith(PREFIX)}
    except Error as error:
        sys.exit(f"weft: {error}")
    command = [str(Path(__file__).with_name("bin") / "weft"), *sys.argv[1:]]
    environment = os.environ | {"WEFT_FETCHED": json.dumps(fetched, ensure_ascii=False)}
    if sys.platform == "win32":  # There, exec would let the shell go on at once.
        sys.exit(subprocess.call(command, env=environment))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    main()
