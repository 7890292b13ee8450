"""ONNX Runtime's session, over a Model."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar, final

import numpy as np

from weftnn import _core
from weftnn._model import Model
from weftnn._origins import Origin, read_any
from weftnn._ort.binding import IOBinding
from weftnn._ort.environment import shared_threads
from weftnn._ort.errors import InvalidArgument, translated
from weftnn._ort.memory import OrtMemoryInfo
from weftnn._ort.options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from weftnn._ort.providers import BACKENDS, Choice, Provider, choose
from weftnn._ort.types import element_type
from weftnn._ort.values import OrtValue
from weftnn._settings import Options, expect, settle
from weftnn._types import Array, ModelLike, TensorLike

# Stored pickles look for all of these here.
__all__ = ["ExecutionMode", "GraphOptimizationLevel", "InferenceSession", "RunOptions", "SessionOptions"]

_User = TypeVar("_User")


class NodeArg(NamedTuple):
    """An input or output, with a type such as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]

    def __hash__(self) -> int:
        return hash(self.name)


class ModelMetadata(NamedTuple):
    """What an ONNX file says of itself. Exporters put labels and sample rates in `custom_metadata_map`."""

    custom_metadata_map: dict[str, str]
    description: str
    domain: str
    graph_description: str
    graph_name: str
    producer_name: str
    version: int


def _compile(origin: Origin, choice: Choice, options: SessionOptions) -> Model:
    is_strict = int(options.graph_optimization_level) == 0 or choice.refuses_tf32
    named: Options = {"device_index": choice.device_index, "precision": "strict" if is_strict else "standard"}
    threads = max(options.intra_op_num_threads, 0)
    if not options.use_per_session_threads:
        threads, named["thread_pool"] = 0, shared_threads()
    return Model(origin, settle(BACKENDS[choice.provider], threads, named), {})


def _is_cancelled(run_options: RunOptions | None) -> Callable[[], bool] | None:
    if run_options is None:
        return None
    expect("run_options", run_options, RunOptions, "a weftnn.RunOptions")
    return partial(getattr, run_options, "terminate")


def _select(model: Model, outputs: tuple[str, ...], optional_inputs: tuple[str, ...]) -> Model:
    if unknown := [name for name in outputs if name not in model.outputs]:
        raise InvalidArgument(f'the model has no output "{unknown[0]}"; it has {list(model.outputs)}')
    chosen = [name for name in model.outputs if name in outputs or not outputs]
    is_whole = len(chosen) == len(model.outputs) and not optional_inputs
    return model if is_whole else model.select(chosen, optional_inputs)


@final
class InferenceSession:
    """A model behind ONNX Runtime's interface. It runs on the first of `providers` that works, or else on the CPU."""

    _end_profiling: Callable[[], str | None]

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **unused: object,
    ) -> None:
        expect("sess_options", sess_options, SessionOptions | None, "a weftnn.SessionOptions")
        self._options = sess_options or SessionOptions()
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        try:
            origin = read_any(path_or_bytes)
            if self._options.optimized_model_filepath:
                origin.source.save_as_onnx(self._options.optimized_model_filepath)
        except _core.Error as error:
            raise translated(error) from None
        self._load(origin, providers or self._options._providers, provider_options)

    def _load(
        self, origin: Origin, providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
    ) -> None:
        choice = choose(providers, options, self._options._entries.get("session.disable_cpu_ep_fallback") != "1")
        try:
            model = _compile(origin, choice, self._options)
            model._prepare_at_usual_sizes(self._options._sizes)
        except _core.Error as error:
            raise translated(error) from None
        self._use(model, choice)
        if self._options.enable_profiling:
            self._profile_start = time.time_ns()
            model.start_profiling()
            self._end_profiling = weakref.finalize(self, model._write_profile, self._options.profile_file_prefix)

    def _use(self, model: Model, choice: Choice) -> None:
        self._model, self._choice, self._sizes = model, choice, dict(self._options._sizes)
        self._optional = tuple(model.optional_inputs)
        ports = model.inputs | model.optional_inputs
        self._dtypes = {name: port.dtype for name, port in ports.items()}
        self._scalars = frozenset(name for name, port in ports.items() if port.shape == ())
        self._selected = lru_cache(maxsize=16)(partial(_select, model))
        self._copies_shared_inputs = False
        self._profile_start = 0
        self._end_profiling = str

    def __getstate__(self) -> dict[str, Any]:
        own = {"_model": self._model, "_options": self._options, "_model_path": self._model_path}
        return own | {"_provider": self._choice.provider, "_provider_options": self._choice.options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._options, self._model_path = state.get("_options", SessionOptions()), state.get("_model_path")
        self._use(state["_model"], Choice(state["_provider"], state.get("_provider_options", {})))

    def _describe(self, ports: Mapping[str, _core.Port]) -> list[NodeArg]:
        sizes = self._sizes
        return [
            NodeArg(
                name,
                element_type(port.dtype).tensor_type,
                [sizes.get(size, size) if isinstance(size, str) else size for size in port.shape or ()],
            )
            for name, port in ports.items()
        ]

    def get_inputs(self) -> list[NodeArg]:
        return self._describe(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return self._describe(self._model.outputs)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo()] * len(self._model.inputs)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo()] * len(self._model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._describe(self._model.optional_inputs)

    def get_modelmeta(self) -> ModelMetadata:
        own = self._model.metadata
        version = 2**63 - 1 if own.version is None else own.version
        texts = own.description, own.domain, own.graph_description, own.graph_name, own.producer
        return ModelMetadata(own.properties, *texts, version)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        """The one that it runs on."""
        return [self._choice.provider]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {self._choice.provider: dict(self._choice.options)}

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Compiles the model again."""
        self._load(self._model._origin, providers, provider_options)

    def enable_fallback(self) -> None:
        """Has no effect: a run that fails is never tried on another provider."""

    def disable_fallback(self) -> None:
        """Has no effect."""

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Has no effect."""

    def get_tuning_results(self) -> list[object]:
        """There are none."""
        return []

    def set_tuning_results(self, results: Iterable[object], *, error_on_invalid: bool = False) -> None:
        """Has no effect."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile_start

    def end_profiling(self) -> str:
        """Writes the profile, and gives its path, or "" if there is none."""
        return self._end_profiling() or ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, TensorLike | OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """Computes the outputs that are named, or else all."""
        try:
            inputs = self._arrays(input_feed)
            model = self._model_for(output_names, inputs) if output_names or self._optional else self._model
            outputs = model._run(inputs, None, _is_cancelled(run_options))
        except _core.Error as error:
            raise translated(error) from None
        if run_options is not None:
            self._finish(run_options)
        return [outputs[name] for name in output_names] if output_names else list(outputs.values())

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, TensorLike | OrtValue],
        callback: Callable[[list[Array], _User, str], object],
        user_data: _User,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback` on another thread, with the outputs, `user_data`, and an error's message or ""."""

        def work(inputs: Mapping[str, TensorLike | OrtValue]) -> None:
            outputs, fault = [], ""
            try:
                outputs = self.run(output_names, inputs, run_options)
            except (_core.Error, TypeError) as error:
                fault = str(error)
            callback(outputs, user_data, fault)

        threading.Thread(target=work, args=[dict(input_feed)]).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._outputs:
            raise InvalidArgument("no output is bound")
        out = {name: array for name, array in iobinding._outputs.items() if array is not None}
        try:
            inputs = self._arrays(iobinding._inputs)
            run = self._model_for(list(iobinding._outputs), inputs)._run_bound
            # weft updates a past in place, and refuses any other overlap. ONNX Runtime takes a state of any name so.
            results = None if self._copies_shared_inputs else run(inputs, out, _is_cancelled(run_options), False)
            if results is None:
                self._copies_shared_inputs = True
                shared = [name for name, x in inputs.items() if any(np.may_share_memory(x, y) for y in out.values())]
                results = run(
                    inputs | {name: inputs[name].copy() for name in shared}, out, _is_cancelled(run_options), True
                )
        except _core.Error as error:
            raise translated(error) from None
        iobinding._results = results or {}
        if run_options is not None:
            self._finish(run_options)

    def _model_for(self, output_names: Sequence[str] | None, inputs: Mapping[str, object]) -> Model:
        if isinstance(output_names, str):
            raise InvalidArgument(f"output_names is {output_names!r}, but must be a list of names")
        fed = tuple(name for name in self._optional if name in inputs) if self._optional else ()
        return self._selected(tuple(output_names or ()), fed)

    def _finish(self, run_options: RunOptions) -> None:
        if run_options._entries.get("memory.enable_memory_arena_shrinkage"):
            self._model.trim()

    def _arrays(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        """As ONNX Runtime does, it gives a list the model's type, and takes any one element for a scalar."""
        if not hasattr(feed, "items"):
            raise InvalidArgument(f"input_feed is {type(feed).__name__}, but must be a dict of names to arrays")
        arrays = dict(feed)
        for name, value in feed.items():
            if type(value) is not np.ndarray:
                value = arrays[name] = self._array(name, value)
            if name in self._scalars and isinstance(value, np.ndarray) and value.ndim > 0 and value.size == 1:
                arrays[name] = value.reshape(())
        return arrays

    def _array(self, name: str, value: object) -> object:
        if isinstance(value, OrtValue):
            return value.numpy()
        if not isinstance(value, list) or name not in self._dtypes:
            return value
        try:
            return np.asarray(value, self._dtypes[name])
        except (ValueError, TypeError, OverflowError) as error:
            raise InvalidArgument(f'input "{name}" is not an array of {self._dtypes[name]}: {error}') from None
