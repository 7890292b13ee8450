"""Batches across a Ray cluster, through Ray Data's `map_batches`. It needs the extra `weftnn[ray]`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import ray

from weftnn._core import Error
from weftnn._model import Model, load
from weftnn._types import Array, FilePath, Limits, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Predictor"]


def _assigned_threads() -> int:
    """Ray only counts a worker's CPUs: the process sees the whole machine. Outside a worker, 0 takes all of it."""
    if not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return 0
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))


def _dense(name: str, column: Array) -> Array:
    """Ray gives a column of lists as an array of arrays."""
    if column.dtype != object:
        return column
    try:
        return np.stack([_dense(name, row) if isinstance(row, np.ndarray) else row for row in column])
    except ValueError:
        raise Error(f'the rows of the column "{name}" differ in shape; pad them to one') from None


class Predictor:
    """For `dataset.map_batches(Predictor, fn_constructor_args=[model])`, which makes one in each worker.

    `model` is a path that every worker can read, or a Model, which Ray sends to them. It runs with a thread for each
    CPU of the worker. `outputs` names those to keep, by default all, and a path takes the limits and options of `load`.
    """

    model: Model

    def __init__(
        self,
        model: FilePath | bytes | Model,
        outputs: Sequence[str] | None = None,
        backend: str | None = None,
        *,
        limits: Limits | None = None,
        **options: Unpack[Options],
    ) -> None:
        threads = _assigned_threads()
        if isinstance(model, Model):
            if backend or limits or options:
                raise Error("a Model keeps the options that it was loaded with; give a path to choose others")
            self.model = Model(model._origin, model._settings | {"threads": threads}, model._limits)
        else:
            self.model = load(model, backend, threads, limits=limits, **options)
        self._inputs = list(self.model.inputs)
        self._outputs = list(self.model.outputs if outputs is None else outputs)
        if not set(self._outputs) <= self.model.outputs.keys():
            raise Error(f"outputs is {outputs!r}, but the model has {list(self.model.outputs)}")

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Array]:
        """Replaces the columns that are the model's inputs by its outputs, and keeps the others."""
        if missing := [name for name in self._inputs if name not in batch]:
            raise Error(f'there is no column for the input "{missing[0]}"; the batch has {list(batch)}')
        results = self.model.run({name: _dense(name, batch[name]) for name in self._inputs})
        rows = len(next(iter(batch.values())))
        for name in self._outputs:
            if results[name].shape[:1] != (rows,):
                raise Error(
                    f'output "{name}" has the shape {results[name].shape}, and so no row for each of the batch\'s '
                    f"{rows}; leave it out of `outputs`"
                )
        kept = {name: column for name, column in batch.items() if name not in self._inputs}
        return kept | {name: results[name] for name in self._outputs}
