"""What the loops of a structured operation are for, told from its indexing maps as MLIR 22's linalg tells it.

The maps are MLIR's text, those of the inputs first. Each iterator type is "parallel" or "reduction".
"""

from collections.abc import Sequence
from typing import NamedTuple

from weftnn import _core

__all__ = [
    "ContractionDimensions",
    "ConvolutionDimensions",
    "infer_contraction_dimensions",
    "infer_convolution_dimensions",
]


class ConvolutionDimensions(NamedTuple):
    """Six sorted lists of loops, and the coefficients of those in `output_image` and in `filter_loop`."""

    batch: list[int]
    output_image: list[int]
    output_channel: list[int]
    filter_loop: list[int]
    input_channel: list[int]
    depth: list[int]
    strides: list[int]
    dilations: list[int]


class ContractionDimensions(NamedTuple):
    """Four sorted lists of loops."""

    batch: list[int]
    m: list[int]
    n: list[int]
    k: list[int]


def infer_convolution_dimensions(
    indexing_maps: Sequence[str], iterator_types: Sequence[str]
) -> ConvolutionDimensions | None:
    """None unless there are three maps, and a loop of the output slides over the first input."""
    lists = _core.infer_convolution(indexing_maps, iterator_types)
    return None if lists is None else ConvolutionDimensions(*lists)


def infer_contraction_dimensions(
    indexing_maps: Sequence[str], iterator_types: Sequence[str] | None = None
) -> ContractionDimensions | None:
    """None unless there are three maps. Without iterator types, the parallel loops are those of the output."""
    lists = _core.infer_contraction(indexing_maps, iterator_types)
    return None if lists is None else ContractionDimensions(*lists)
