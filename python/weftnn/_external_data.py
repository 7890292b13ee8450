"""Finding the files that an ONNX model names, without parsing it."""

import mmap
import re
from collections.abc import Iterator


def external_locations(model: bytes | mmap.mmap) -> Iterator[slice]:
    """Where an ONNX file names the files of its weights."""
    # An entry of a tensor's external_data: its key, and its value's length as a varint.
    for entry in re.finditer(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])", model):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(entry[1]))
        yield slice(entry.end(), entry.end() + length)
