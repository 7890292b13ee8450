"""Loading, running, saving and pickling a model."""

from __future__ import annotations

import html
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias, final

from weftnn import _core
from weftnn._origins import Contents, Origin, read, read_contents
from weftnn._settings import Options, expect, fixed_shapes, fixed_values, open_context, plain_limits, settle
from weftnn._types import Array, CustomOperators, FilePath, Limits, ModelLike, Shapes, SupportsDLPack, TensorLike

if TYPE_CHECKING:
    from threading import Event

    from numpy.typing import DTypeLike
    from typing_extensions import Unpack


Selection: TypeAlias = tuple[list[str], list[str]]


class Metadata(NamedTuple):
    """Exporters put labels and sample rates among the `properties`."""

    producer: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int | None
    properties: dict[str, str]


class Quantization(NamedTuple):
    """real = (integer - zero_point) * scale, with one pair for the tensor or for each position along `axis`."""

    scales: list[float]
    zero_points: list[int]
    axis: int


class StepTime(NamedTuple):
    """One step of a compiled model, over all the runs that were profiled."""

    kernel: str
    node: str  # The last of those that are fused into it.
    within: str  # The loop or the branch whose body it is in, if any.
    seconds: float
    operations: float  # Floating-point, in matmuls and convolutions.


@final
class Model(_core.CompiledModel):
    """A compiled network, which any number of threads may run at once. `load` and `GraphBuilder.build` make one."""

    __slots__ = ("__weakref__", "_limits", "_origin", "_selections", "_settings")

    def __init__(
        self, origin: Origin, settings: dict[str, Any], limits: Limits, part_of: tuple[Model, Selection] | None = None
    ) -> None:
        self._selections: list[Selection] = []
        if part_of is None:
            super().__init__(open_context(settings), origin.source, origin.name)
        else:
            whole, selection = part_of
            super().__init__(whole, *selection, origin.name)
            self._selections = [*whole._selections, selection]
        self._origin = origin
        self._settings = settings
        self._limits = limits

    @property
    def metadata(self) -> Metadata:
        """What an ONNX file says of itself. It is empty for the other formats."""
        return Metadata(*self._origin.source.metadata())

    @property
    def quantization(self) -> dict[str, Quantization]:
        """The scales and zero points of a .tflite file's quantised inputs and outputs."""
        return {name: Quantization(*each) for name, each in self._origin.source.quantization().items()}

    @property
    def optional_inputs(self) -> dict[str, _core.Port]:
        """The inputs of an ONNX model that have initializers. Each is that constant, unless `select` names it."""
        return self._origin.source.optional_inputs()

    def select(self, outputs: Iterable[str] = (), optional_inputs: Iterable[str] = ()) -> Model:
        """A model that computes only those outputs, or all, and takes those inputs too. They share packed weights."""
        selection = _names("outputs", outputs), _names("optional_inputs", optional_inputs)
        return Model(self._origin, self._settings, self._limits, (self, selection))

    def stop_profiling(self) -> list[StepTime]:
        """Each step's total since `start_profiling`."""
        return [StepTime(*row) for row in self._stop_profiling()]

    def run(
        self,
        inputs: Mapping[str, TensorLike],
        *,
        out: Mapping[str, Array | SupportsDLPack] | None = None,
        cancel: Event | None = None,
    ) -> dict[str, Array]:
        """Runs the model on a dict of arrays, and returns a dict of new arrays, or of those in `out`.

        Another thread can end the run by setting `cancel`.
        """
        # Unlike _run, this method can be pickled, as `pool.map(model.run, ...)` does.
        return self._run(inputs, out, None if cancel is None else _is_set(cancel))

    def prepare(self, inputs: Mapping[str, tuple[int, ...] | TensorLike] | None = None) -> None:
        """Compiles now, and not in the first run. Other sizes still work.

        Each input is given as a tuple, which is its shape, or as an example. One of fixed shape may be left out. Where
        data decide a size or a branch, that part of the model is run, with ones for the inputs that have no example.
        """
        _prepare(self, inputs)

    def stream(
        self,
        carry: Mapping[str, str] | None = None,
        state_type: DTypeLike | None = None,
        *,
        last_only: Iterable[str] = (),
    ) -> Stream:
        """A new stream, which gives outputs such as a KV cache back to the inputs from one run to the next.

        `carry` maps outputs to inputs; None pairs the usual names. With `state_type="float16"`, wider floats are stored
        so. Of the outputs in `last_only`, such as "logits", only the last position along axis 1 is computed.
        """
        stream = Stream(self, None if carry is None else dict(carry), state_type, _names("last_only", last_only))
        stream._custom_operators = self._origin.custom_operators
        return stream

    def save(
        self,
        path: FilePath,
        *,
        shapes: Shapes | None = None,
        values: Mapping[str, float] | None = None,
        integer_io: bool = False,
    ) -> None:
        """Writes the format that the extension names. The options are as for `convert`."""
        if self._selections:
            raise _core.Error(f"{path}: a selection cannot be saved; save the model that it was made from")
        _save(self._origin, path, shapes, values, integer_io)

    def __repr__(self) -> str:
        return _describe(self)

    def _repr_html_(self) -> str | None:
        """For notebooks. It traces nothing, so it is quick."""
        if self._selections:
            return None
        summary, _ = _core.inspect(self._origin.source, "", False, None, _core.GivenInputs({}, {}, {}), False, None)
        return f"<b>weftnn.Model</b> on {html.escape(self.backend)}<pre>{html.escape(summary)}</pre>"

    def __reduce__(self) -> tuple[Any, ...]:
        settings = dict(self._settings)
        if pool := settings.pop("thread_pool", None):
            settings["threads"] = pool.threads
        origin = self._origin
        return _unpickle, (
            origin.contents(),
            settings,
            self._limits,
            origin.custom_operators,
            self._selections,
            origin.signature,
        )


@final
class Stream(_core.CompiledStream):
    """A model with state of its own, from `Model.stream`. Its inputs and outputs are those that it does not carry."""

    __slots__ = ("__weakref__", "_custom_operators")
    _custom_operators: CustomOperators | None

    def run(
        self,
        inputs: Mapping[str, TensorLike],
        *,
        out: Mapping[str, Array | SupportsDLPack] | None = None,
        cancel: Event | None = None,
    ) -> dict[str, Array]:
        """As `Model.run`. A run that fails or is cancelled leaves the state as it was."""
        return self._run(inputs, out, None if cancel is None else _is_set(cancel))

    def prepare(self, inputs: Mapping[str, tuple[int, ...] | TensorLike] | None = None) -> None:
        """As `Model.prepare`. The state stays as it was."""
        _prepare(self, inputs)

    def stop_profiling(self) -> list[StepTime]:
        """As `Model.stop_profiling`."""
        return [StepTime(*row) for row in self._stop_profiling()]

    def reorder(self, indices: Iterable[SupportsIndex]) -> None:
        """Entry i of the batch becomes what entry `indices[i]` was. The batch may change its size."""
        self._reorder([operator.index(index) for index in indices])

    def __repr__(self) -> str:
        return _describe(self)


def _prepare(model: Model | Stream, inputs: Mapping[str, tuple[int, ...] | TensorLike] | None) -> None:
    expect("inputs", inputs, Mapping | None, "a dict")
    given = dict(inputs or {})
    for name in given:
        expect("an input's name", name, str, "a string")
    shapes = fixed_shapes({name: value for name, value in given.items() if isinstance(value, tuple)})
    model._prepare(shapes, {name: value for name, value in given.items() if name not in shapes})


def _names(parameter: str, given: Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        expect(f"a name in {parameter}", name, str, "a string")
    return names


def _is_set(cancel: Event) -> Callable[[], bool]:
    if not hasattr(cancel, "is_set"):
        raise TypeError(f"cancel is {type(cancel).__name__}, but must be a threading.Event")
    return cancel.is_set


def _describe(model: Model | Stream) -> str:
    inputs, outputs = (
        ", ".join(f"{name}: {port}" for name, port in side.items()) for side in (model.inputs, model.outputs)
    )
    return f"<weftnn.{type(model).__name__} ({inputs}) -> ({outputs}) on {model.backend}>"


def _save(
    origin: Origin,
    path: FilePath,
    shapes: Shapes | None,
    values: Mapping[str, float] | None,
    integer_io: bool,
) -> None:
    for change in origin.source.save(path, fixed_shapes(shapes), fixed_values(values), integer_io):
        warnings.warn(f"{path}: {change}", RuntimeWarning, stacklevel=3)


def _unpickle(
    contents: Contents,
    settings: dict[str, Any],
    limits: Limits | None = None,
    custom_operators: CustomOperators | None = None,
    selections: Iterable[Selection] = (),
    signature: str | None = None,
) -> Model:
    """Stored pickles name this function and hold its arguments, so it may only gain optional ones."""
    model = Model(read_contents(contents, limits or {}, custom_operators, signature), settings, limits or {})
    for selection in selections:
        model = model.select(*selection)
    return model


def load(
    path: ModelLike,
    backend: str | None = None,
    threads: int = 0,
    *,
    limits: Limits | None = None,
    custom_operators: CustomOperators | None = None,
    signature: str | None = None,
    **options: Unpack[Options],
) -> Model:
    """Reads an .onnx, .tflite, .tosa, .mlir, .webnn or .json file, or its bytes, and compiles it.

    It also takes "hf://owner/repo/file", an onnx.ModelProto, and what torch.onnx.export returns.
    With `threads=0` a run may use every processor. `limits` bounds what the model may ask for, as in
    `{"tensor_bytes": 2**30}`. `custom_operators` maps an ONNX node's "domain.Type" to a function of its inputs and
    attributes. `signature` chooses one of a .tflite file's. The other options are `precision`, `device`,
    `device_index`, `accelerated`, `power_preference`, `backend_options` and `thread_pool`.
    """
    settings = settle(backend, threads, options)
    limits = plain_limits(limits)
    return Model(read(path, limits, custom_operators, signature), settings, limits)


def set_log_callback(callback: Callable[[str], object] | None) -> None:
    """From now on each line of the log goes to `callback`, which must not call weft. None restores the default."""
    if callback is not None:
        expect("callback", callback, Callable, "a function or None")
    _core.set_log_callback(callback)


def convert(
    source: ModelLike,
    target: FilePath,
    *,
    shapes: Shapes | None = None,
    values: Mapping[str, float] | None = None,
    limits: Limits | None = None,
    integer_io: bool = False,
) -> None:
    """Writes a model in the format that the target's extension names, without compiling it.

    `shapes` fixes the shapes of inputs, or the sizes of named dimensions, as in {"x": (1, 3), "sequence": 128}.
    `values` turns inputs into constants whose elements all have one value.
    `integer_io` leaves out a quantised model's first quantisation and last dequantisation, for TOSA or .tflite.
    It warns of each input or output that has another type in the file, and of nodes that had to stay float.
    """
    _save(read(source, plain_limits(limits)), target, shapes, values, integer_io)
