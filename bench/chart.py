"""Draws speeds as bars that grow from 1, on a logarithmic scale."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree

from bench.record import Record

WIDTH, LINE = 720, 17
EVEN = 340  # Where a speed of 1 lies.
DOUBLING = 130
TICKS = (0.5, 1, 2, 4)
AHEAD, BEHIND, RULE = "#2a7ab9", "#d1603d", "#cccccc"


def position(speed: float) -> int:
    return round(EVEN + DOUBLING * min(max(math.log2(speed), -1.1), 2.5))


def draw(records: Sequence[Record], titles: dict[str, str]) -> bytes:
    height = LINE * (len(records) + len({record.group for record in records}) + 4)
    style = "font: 12px sans-serif; background: white"
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {height}", style=style)

    def add(tag: str, text: str | None = None, **attributes: object) -> None:
        ElementTree.SubElement(svg, tag, {k.replace("_", "-"): str(v) for k, v in attributes.items()}).text = text

    add("text", "The fastest peer's time over weft's, on one thread", x=EVEN, y=LINE, text_anchor="middle")
    for tick in TICKS:
        add("text", f"{tick:g}", x=position(tick), y=2 * LINE, text_anchor="middle")
        add("rect", x=position(tick), y=2 * LINE + 4, width=1, height=height - 3 * LINE, fill=RULE)
    y, group = 2 * LINE, None
    for record in records:
        if record.group != group:
            y, group = y + LINE, record.group
            add("text", titles[group], x=8, y=y, font_weight="bold")
        y += LINE
        left, right = sorted((EVEN, position(record.speed)))
        add("text", record.network, x=20, y=y)
        add("rect", x=left, y=y - 11, width=right - left, height=13, fill=AHEAD if record.speed >= 1 else BEHIND)
        add("text", f"{record.speed:.2f}", x=right + 5, y=y)
    ElementTree.indent(svg)
    return bytes(ElementTree.tostring(svg)) + b"\n"
