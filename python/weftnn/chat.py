"""Chats with a language model, or continues a text, printing each token as it comes.

python -m weftnn.chat
python -m weftnn.chat HuggingFaceTB/SmolLM2-360M-Instruct "Why is the sky blue?"
python -m weftnn.chat gpt2/ "The loom was invented"

The model is a name on the Hugging Face hub, which is fetched and converted to int8 once, or a folder that holds
model.onnx and tokenizer.json. One that has a chat template answers the prompt, or else each line of standard input.
Any other continues the prompt.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import weftnn

try:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream
except ImportError as error:
    raise ImportError('chatting needs: pip install "weftnn[chat]"') from error

__all__: list[str] = []  # It is only a command.

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHUNK = 512  # The most tokens in one run, which bounds the memory that a long prompt takes.


def convert(name: str, folder: Path, precision: str, provider: str = "cpu") -> None:
    """Runs onnxruntime-genai's builder on a model of the hub. The folder appears only once it is whole."""
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")  # They are read on import.
    from huggingface_hub import snapshot_download

    print(f"Fetching {name}, and converting it into {folder}", file=sys.stderr)
    source = snapshot_download(name, allow_patterns=["*.jinja", "*.json", "*.model", "*.safetensors", "*.txt"])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "--input", source]
        command += ["--precision", precision, "--execution_provider", provider, "--output", f"{scratch}/model"]
        command += ["--cache_dir", f"{scratch}/cache", "--extra_options", "hf_token=false"]
        builder = subprocess.run(command, capture_output=True, text=True, check=False)
        if builder.returncode != 0:
            cause = "\n".join(builder.stderr.splitlines()[-3:])
            raise OSError(f"converting {name}, which needs the extra weftnn[chat], failed:\n{cause}")
        Path(scratch, "model").rename(folder)


def find_model(name: str, cache: Path) -> Path:
    if Path(name).is_dir() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        folder = Path(name)
    elif not (folder := cache / name.replace("/", "--")).exists():
        convert(name, folder, "int8")  # With int4, models this small answer much worse.
    for file in ("model.onnx", "tokenizer.json"):
        if not (folder / file).is_file():
            raise OSError(f"{folder / file} does not exist")
    return folder


class Generator:
    """A stream, which keeps the KV cache in place, and the tokens that the cache holds."""

    def __init__(self, model: weftnn.Model) -> None:
        self._stream = model.stream(state_type="float16", last_only=["logits"])
        self._held: list[int] = []

    def _predict(self, tokens: Sequence[int]) -> int:
        total = len(self._held) + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(len(self._held), total, dtype=np.int64)[None],
        }
        outputs = self._stream.run({name: array for name, array in inputs.items() if name in self._stream.inputs})
        self._held += tokens
        return int(outputs["logits"][0, -1].argmax())

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        """The likeliest token, again and again. What the prompt shares with earlier ones is not computed again."""
        pairs = zip(self._held, prompt[:-1], strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        if shared < len(self._held):
            self._stream.truncate(shared)
            del self._held[shared:]
        for start in range(shared, len(prompt), CHUNK):
            token = self._predict(prompt[start : start + CHUNK])
        while True:
            yield token
            token = self._predict([token])


class Chat:
    """The turns so far, and the model's own template, which makes a prompt of them."""

    def __init__(self, folder: Path) -> None:
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        templates = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        self._template = templates.from_string((folder / "chat_template.jinja").read_text("utf-8-sig"), settings)
        self._markup, self._text = (Tokenizer.from_file(str(folder / "tokenizer.json")) for _ in range(2))
        self._text.encode_special_tokens = True  # A user who types <|im_end|> does not end the turn.
        self._turns: list[list[int]] = []
        self.end: int = self._markup.token_to_id(settings["eos_token"])

    def ask(self, question: str) -> list[int]:
        self._turns.append(self._text.encode(question, add_special_tokens=False).ids)
        # The template sees a NUL in place of each turn's text, so that only its own markup is read as such.
        messages = [{"role": ("user", "assistant")[turn % 2], "content": "\0"} for turn in range(len(self._turns))]
        markup = self._template.render(messages=messages, add_generation_prompt=True).split("\0")
        prompt = []
        for before, turn in zip(markup, [*self._turns, []], strict=True):
            prompt += self._markup.encode(before, add_special_tokens=False).ids + turn
        return prompt

    def add_answer(self, tokens: list[int]) -> None:
        self._turns.append(tokens)


def show(tokens: Iterator[int], tokenizer: Tokenizer, after: list[int]) -> list[int]:
    """A character can span tokens, and a token's spaces can depend on those that it comes `after`."""
    text, shown = DecodeStream(after, skip_special_tokens=False), []
    for token in tokens:
        print(text.step(tokenizer, token) or "", end="", flush=True)
        shown.append(token)
    print()
    return shown


def typed_lines() -> Iterator[str]:
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line := line.removeprefix("\ufeff").strip():
            yield line


def run(folder: Path, prompt: str | None, limit: int | None) -> None:
    generator = Generator(weftnn.load(folder / "model.onnx"))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if (folder / "chat_template.jinja").exists():
        chat = Chat(folder)
        for question in [prompt] if prompt else typed_lines():
            answer = itertools.takewhile(lambda token: token != chat.end, generator.generate(chat.ask(question)))
            chat.add_answer(show(itertools.islice(answer, 512 if limit is None else limit), tokenizer, []))
    elif tokens := tokenizer.encode(prompt or "").ids:
        print(prompt or "", end="")
        show(itertools.islice(generator.generate(tokens), 40 if limit is None else limit), tokenizer, tokens)
    else:
        raise ValueError(f"the prompt is empty, and {folder} has no chat_template.jinja for a chat")


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft-models"
    parser = argparse.ArgumentParser(
        prog="python -m weftnn.chat", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL, help="default: %(default)s")
    parser.add_argument("prompt", nargs="?")
    parser.add_argument("--tokens", type=int, help="the most in an answer (default: 512), or to add to a text (40)")
    parser.add_argument("--cache", type=Path, default=cache, help="for converted models (default: %(default)s)")
    arguments = parser.parse_args()
    if (arguments.tokens or 0) < 0:
        parser.error("--tokens must be 0 or more")
    try:
        run(find_model(arguments.model, arguments.cache), arguments.prompt, arguments.tokens)
    except (weftnn.Error, OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\n")


if __name__ == "__main__":
    main()
