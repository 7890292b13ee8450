"""Batches across a Ray cluster, through Ray Data's `map_batches`. It needs the extra `weftnn[ray]`."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import ray

from weftnn._core import Error
from weftnn._model import Model, load
from weftnn._settings import Options
from weftnn._types import Array, FilePath, Limits

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Predictor", "cluster"]

_PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this keeps its servers on loopback.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Ray would keep one in the home.
}


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def _start_private_cluster(cleanup: ExitStack, options: dict[str, Any]) -> None:
    cleanup.enter_context(_variables(_PRIVATE))
    # This process read that variable when it imported Ray.
    constants = ray._private.ray_constants
    cleanup.callback(setattr, constants, "ENABLE_RAY_CLUSTER", constants.ENABLE_RAY_CLUSTER)
    constants.ENABLE_RAY_CLUSTER = False

    # Even with its statistics off, Ray asks the clouds' metadata servers where it runs, unless its home has this file.
    # It asks Google's too if it finds a TPU. Workers get the real home, where their caches are.
    home = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="weftnn-ray-"))
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    workers = dict(options.get("runtime_env") or {})
    workers["env_vars"] = {"HOME": str(Path.home()), **workers.get("env_vars", {})}
    resources = {"TPU": 0, **(options.get("resources") or {})}
    cleanup.callback(ray.shutdown)
    with _variables({"HOME": home}):
        ray.init("local", **{"include_dashboard": False, **options, "runtime_env": workers, "resources": resources})


@contextmanager
def cluster(address: str | None = None, **options: Any) -> Iterator[None]:
    """Joins the cluster at `address` or RAY_ADDRESS, for a `with` block. `options` go to `ray.init`.

    With no address it starts one that listens only on loopback, asks no other machine, and ends with the block.
    """
    if ray.is_initialized():
        raise Error("Ray has started already; enter this block before anything uses it")
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as cleanup:
        if address == "local":
            _start_private_cluster(cleanup, options)
        else:
            cleanup.callback(ray.shutdown)
            ray.init(address, **options)
        yield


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
