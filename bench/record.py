"""The outcome of a race, as one line of JSON, so that benchmarks in separate processes make one table."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Record:
    group: str
    network: str
    threads: int
    speed: float  # The faster peer's time over weft's.
    seconds: dict[str, float]  # By engine. weft is the first.

    def append_to(self, path: Path) -> None:
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(asdict(self)), file=file)


def read_records(path: Path) -> list[Record]:
    return [Record(**json.loads(line)) for line in path.read_text(encoding="utf-8").splitlines()]
