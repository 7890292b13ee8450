"""Execution providers, which stand for weft's backends."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from weftnn import _core
from weftnn._listing import working
from weftnn._ort.errors import Fail, lacking

Provider: TypeAlias = str | tuple[str, Mapping[str, Any]]

CPU = "CPUExecutionProvider"
BACKENDS = {
    "NvTensorRTRTXExecutionProvider": "tensorrt",
    "TensorrtExecutionProvider": "tensorrt",
    "CUDAExecutionProvider": "cuda",
    "CANNExecutionProvider": "cann",
    "CoreMLExecutionProvider": "coreml",
    CPU: "cpu",
}


class Choice(NamedTuple):
    provider: str
    options: dict[str, str]

    @property
    def device_index(self) -> int:
        return int(self.options.get("device_id", 0))

    @property
    def refuses_tf32(self) -> bool:
        return self.options.get("use_tf32") in ("0", "False")


def _fault(choice: Choice) -> str | None:
    """Why the provider cannot be used here."""
    if choice.provider not in BACKENDS:
        return f"{choice.provider}: weft has no such backend"
    try:
        _core.Context(_core.ContextOptions(BACKENDS[choice.provider], 1, device_index=choice.device_index), None)
    except _core.Error as error:
        return f"{choice.provider}: {error}"
    return None


def choose(
    providers: Sequence[Provider] | None, provider_options: Sequence[Mapping[str, Any]] | None, may_fall_back: bool
) -> Choice:
    """The first provider that works, or else the CPU."""
    listed = [providers] if isinstance(providers, str) else list(providers or [])
    apart = [*(provider_options or []), *[{}] * (len(listed) + 1)]
    faults: list[str] = []
    for provider, given in zip([*listed, CPU], apart, strict=False):
        name, options = (provider, given) if isinstance(provider, str) else provider
        choice = Choice(name, {key: str(value) for key, value in (options or {}).items()})
        if fault := _fault(choice):
            faults.append(fault)
        elif "user_compute_stream" in choice.options:
            raise lacking("user_compute_stream")
        elif not faults:
            return choice
        elif may_fall_back or name != CPU:
            warnings.warn(f"using {name}; {'; '.join(faults)}", RuntimeWarning, stacklevel=4)
            return choice
    raise Fail(f"none of the providers works; {'; '.join(faults)}")


def get_all_providers() -> list[str]:
    """Those that weft has a backend for."""
    return list(BACKENDS)


def get_available_providers() -> list[str]:
    """ONNX Runtime's names for those of weft's backends that work here."""
    found = working(set(BACKENDS.values()) - {"cpu"}) | {"cpu"}
    return [provider for provider, backend in BACKENDS.items() if backend in found]


def get_device() -> str:
    """Is "GPU" if the CUDA provider works here, and else "CPU"."""
    return "GPU" if "cuda" in working(["cuda"]) else "CPU"
