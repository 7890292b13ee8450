"""Each engine at its best, as something that takes tokens and gives the logits of the next.

An engine's package is imported only when it is used, so that a process can measure one engine's memory.
"""

import ctypes
import json
import logging
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from bench.engines import Rival
from bench.job import Array, Arrays

CHUNK = 512  # The most tokens in one run. It is llama.cpp's default.
PAST, PRESENT = "past_key_values.", "present."


@dataclass(frozen=True)
class Network:
    path: Path  # Of an ONNX file. What other engines read lies beside it.
    capacity: int  # The most tokens that it will hold.
    head_size: int
    tolerance: float = 1e-3  # Of the distance between two engines' predictions.
    constants: Arrays = field(default_factory=dict)  # Inputs that all runs share, such as an encoder's output.


class Decoder(ABC):
    length = 0

    @abstractmethod
    def _run(self, tokens: Sequence[int]) -> Array: ...

    @abstractmethod
    def _truncate(self, length: int) -> None: ...

    def feed(self, tokens: Sequence[int]) -> Array:
        """The logits after the last token. They may be overwritten by the next call."""
        for start in range(0, len(tokens), CHUNK):
            logits = self._run(tokens[start : start + CHUNK])
            self.length += min(CHUNK, len(tokens) - start)
        return logits

    def truncate(self, length: int) -> None:
        if length < self.length:
            self._truncate(length)
            self.length = length

    def catch_up(self, twin: Self, tokens: Sequence[int]) -> None:
        """Takes on the state of `twin`, which was fed `tokens`. An engine that can copies it, to save time."""
        self.feed(tokens[self.length :])


def inputs_for(names: Container[str], network: Network, length: int, tokens: Sequence[int]) -> Arrays:
    total = length + len(tokens)
    makers: dict[str, Callable[[], Array]] = {
        "input_ids": lambda: np.array([tokens]),
        "attention_mask": lambda: np.ones((1, total), np.int64),
        "position_ids": lambda: np.arange(length, total)[None],
        "use_cache_branch": lambda: np.array([length > 0]),
    }
    return {name: make() for name, make in makers.items() if name in names} | network.constants


class WeftStream(Decoder):
    def __init__(self, network: Network, threads: int, state_type: str | None = None) -> None:
        import weftnn

        model = weftnn.load(network.path, threads=threads)
        self._network = network
        self._stream = model.stream(state_type=state_type, last_only=["logits"])
        self._names = set(self._stream.inputs)
        self._carried = set(model.inputs) - self._names

    def _run(self, tokens: Sequence[int]) -> Array:
        outputs: Arrays = self._stream.run(inputs_for(self._names, self._network, self.length, tokens))
        return outputs["logits"][0, -1, :]

    def _truncate(self, length: int) -> None:
        if length == 0:
            self._stream.reset()
        else:
            self._stream.truncate(length)

    def catch_up(self, twin: Self, tokens: Sequence[int]) -> None:
        for name in self._carried:
            self._stream.set_state(name, twin._stream.state(name))
        self.length = twin.length


class ByHand(Decoder):
    """Each run gives new arrays, and the caller passes those of the cache to the next."""

    def __init__(self, network: Network, run: Callable[[Arrays], Arrays], ports: dict[str, tuple[Any, Any]]) -> None:
        """`ports` has the type and the shape of each input."""
        self._network, self._model, self._names = network, run, set(ports)
        self._empty = {
            name: np.zeros((1, shape[1], 0, network.head_size), dtype)
            for name, (dtype, shape) in ports.items()
            if name.startswith(PAST)
        }
        self._cache = self._empty
        self._sources = {name: name.replace(PAST, PRESENT) for name in self._empty}
        # A merged decoder gives the keys and values of the encoder's output only in its first run.
        self._growing = [name for name in self._empty if ".encoder." not in name]

    def _run(self, tokens: Sequence[int]) -> Array:
        outputs = self._model(inputs_for(self._names, self._network, self.length, tokens) | self._cache)
        names = self._growing if self.length else self._sources
        self._cache = self._cache | {name: outputs[self._sources[name]] for name in names}
        return outputs["logits"][0, -1, :]

    def _truncate(self, length: int) -> None:
        cut = {name: self._cache[name][:, :, :length].copy() for name in self._growing}
        self._cache = self._cache | cut if length else self._empty

    def catch_up(self, twin: Self, tokens: Sequence[int]) -> None:
        self._cache = {name: array.copy() for name, array in twin._cache.items()}
        self.length = twin.length


def weft_by_hand(network: Network, threads: int) -> Decoder:
    import weftnn

    model = weftnn.load(network.path, threads=threads)
    return ByHand(network, model.run, {name: (port.dtype, port.shape) for name, port in model.inputs.items()})


def onnxruntime_by_hand(network: Network, threads: int) -> Decoder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # It warns of each unused constant of a merged decoder.
    session = onnxruntime.InferenceSession(network.path, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    ports = {
        port.name: (np.float16 if port.type == "tensor(float16)" else np.float32, port.shape)
        for port in session.get_inputs()
    }
    return ByHand(network, lambda inputs: dict(zip(names, session.run(names, inputs), strict=True)), ports)


class LlamaCpp(Decoder):
    """Through its C API, with its default cache of float16."""

    def __init__(self, network: Network, threads: int, flash_attention: bool, mmap: bool = True) -> None:
        import llama_cpp as llama

        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        llama.llama_backend_init()
        path = network.path.with_suffix(".gguf")
        loading = llama.llama_model_default_params()
        loading.load_mode = llama.LLAMA_LOAD_MODE_MMAP if mmap else llama.LLAMA_LOAD_MODE_NONE
        model = llama.llama_model_load_from_file(bytes(path), loading)
        if not model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        options = llama.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_ubatch = network.capacity, CHUNK, CHUNK
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash_attention)
        self._llama, self._context = llama, llama.llama_init_from_model(model, options)
        weakref.finalize(self, llama.llama_model_free, model)
        weakref.finalize(self, llama.llama_free, self._context)  # The later finaliser runs first.
        self._vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def _run(self, tokens: Sequence[int]) -> Array:
        llama, ids = self._llama, (ctypes.c_int32 * len(tokens))(*tokens)
        if status := llama.llama_decode(self._context, llama.llama_batch_get_one(ids, len(tokens))):
            raise RuntimeError(f"llama_decode gave {status}")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self._context, -1), (self._vocabulary,))

    def _truncate(self, length: int) -> None:
        self._llama.llama_memory_seq_rm(self._llama.llama_get_memory(self._context), 0, length, -1)

    def catch_up(self, twin: Self, tokens: Sequence[int]) -> None:
        state = (ctypes.c_uint8 * self._llama.llama_state_seq_get_size(twin._context, 0))()
        self._llama.llama_state_seq_get_data(twin._context, state, len(state), 0)
        if not self._llama.llama_state_seq_set_data(self._context, state, len(state), 0):
            raise RuntimeError("llama.cpp refused its own state")
        self.length = twin.length


class GenAi(Decoder):
    """Its cache has the graph's type, and is one buffer for past and present."""

    def __init__(self, network: Network, threads: int) -> None:
        import onnxruntime_genai as genai

        genai.disable_telemetry_events()
        config = genai.Config(str(network.path.parent))
        config.clear_providers()
        decoder = {"filename": "last_only.onnx", "session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": decoder}}))
        self._model = genai.Model(config)
        options = genai.GeneratorParams(self._model)
        options.set_search_options(max_length=network.capacity + 1)  # It keeps room for the token that comes next.
        self._generator = genai.Generator(self._model, options)

    def _run(self, tokens: Sequence[int]) -> Array:
        self._generator.append_tokens(np.array(tokens, np.int32))
        return np.ravel(self._generator.get_logits())

    def _truncate(self, length: int) -> None:
        self._generator.rewind_to(length)


@dataclass(frozen=True)
class Engine(Rival):
    open: Callable[[Network, int], Decoder]  # For a number of threads.


WEFT = Engine("weft", "weftnn", partial(WeftStream, state_type="float16"))
LLAMA = Engine("llama.cpp", "llama_cpp", partial(LlamaCpp, flash_attention=False))
LLAMA_FLASH = Engine("llama.cpp, flash", "llama_cpp", partial(LlamaCpp, flash_attention=True))
# A mapped file stays resident beside the weights that were repacked from it. Reading it takes a little longer.
LLAMA_UNMAPPED = Engine("llama.cpp, flash, no mmap", "llama_cpp", partial(LlamaCpp, flash_attention=True, mmap=False))
GENAI = Engine("onnxruntime-genai", "onnxruntime_genai", GenAi)
# These three keep the cache in the graph's own type.
WEFT_STREAM = Engine("weft's stream", "weftnn", WeftStream)
WEFT_BY_HAND = Engine("weft by hand", "weftnn", weft_by_hand)
ONNX_RUNTIME = Engine("ONNX Runtime", "onnxruntime", onnxruntime_by_hand)

ENGINES = {
    "weft": WEFT,
    "llama": LLAMA,
    "llama-flash": LLAMA_FLASH,
    "llama-unmapped": LLAMA_UNMAPPED,
    "genai": GENAI,
    "stream": WEFT_STREAM,
    "by-hand": WEFT_BY_HAND,
    "onnxruntime": ONNX_RUNTIME,
}
