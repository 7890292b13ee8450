"""Adds what is new in a build folder to the records of the public surface. It never takes a line out."""

import sys
from pathlib import Path

from scripts.surface import PARTS, compare, record_of

for part in PARTS:
    _, new = compare(part, Path(sys.argv[1]))
    lines = sorted(record_of(part).read_text().splitlines() + new)
    record_of(part).write_text("".join(f"{line}\n" for line in lines))
