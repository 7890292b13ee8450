"""Prints what the benchmarks recorded as one table, and draws it."""

import argparse
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from bench.chart import draw
from bench.record import Record, read_records
from bench.report import duration, print_table, thread_count

TITLES = {
    "zoo": "The zoo in float32",
    "zoo_int8": "The zoo in int8",
    "networks": "Networks in float32",
    "published": "Published models",
    "narrow": "Narrow types",
    "bf16": "bf16, beside OpenVINO's",
    "ncnn": "Beside ncnn",
    "sizes": "Other sizes",
    "avx2": "AVX2, beside OpenVINO's",
}


def rows(records: Sequence[Record], counts: Sequence[int], engines: Sequence[str]) -> Iterator[list[str]]:
    speeds = {(record.group, record.network, record.threads): f"{record.speed:.2f}" for record in records}
    for group, members in groupby((r for r in records if r.threads == counts[0]), lambda record: record.group):
        yield [f"**{TITLES[group]}**", *[""] * (len(counts) + len(engines))]
        for record in members:
            yield [
                record.network,
                *(speeds.get((group, record.network, count), "") for count in counts),
                *(duration(record.seconds[engine]) if engine in record.seconds else "" for engine in engines),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="what the benchmarks' --record wrote")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    records = read_records(options.records)
    counts = sorted({record.threads for record in records})
    engines = list(dict.fromkeys(engine for record in records for engine in record.seconds))
    header = ["Network", *map(thread_count, counts), *engines]
    print_table(f"Speed, and times on {thread_count(counts[0])}", header, rows(records, counts, engines))
    options.chart.write_bytes(draw([record for record in records if record.threads == counts[0]], TITLES))


if __name__ == "__main__":
    main()
