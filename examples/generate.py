"""Continues a text with a language model whose key/value cache grows by a token in each run.

python examples/generate.py gpt2/ "The loom was invented"

The folder holds model.onnx and tokenizer.json, as export_language_model.py writes them.
"""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import weftnn

PAST, PRESENT = "past_key_values.", "present."


def generate(model: weftnn.Model, prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest token, again and again."""
    cache = {
        name: np.zeros((1, int(port.shape[1] or 0), 0, int(port.shape[3] or 0)), port.dtype)
        for name, port in model.inputs.items()
        if name.startswith(PAST) and port.shape
    }
    tokens, seen = list(prompt), 0
    while True:
        total = seen + len(tokens)
        news = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total, dtype=np.int64)[None],
        }
        outputs = model.run({name: array for name, array in news.items() if name in model.inputs} | cache)
        cache = {name: outputs[name.replace(PAST, PRESENT)] for name in cache}  # The same arrays: nothing is copied.
        tokens, seen = [int(outputs["logits"][0, -1].argmax())], total
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add (default: %(default)s)")
    arguments = parser.parse_args()
    try:
        model = weftnn.load(arguments.folder / "model.onnx")
        tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
        prompt = tokenizer.encode(arguments.prompt).ids
        if not prompt:
            parser.error("the prompt is empty")
        stream = DecodeStream(prompt)
        print(arguments.prompt, end="")
        for token in itertools.islice(generate(model, prompt), arguments.tokens):
            print(stream.step(tokenizer, token) or "", end="", flush=True)
        print()
    except weftnn.Error as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
