"""Times language and speech models. Its parts are:

speed       SmolLM2's prompts and generation, beside llama.cpp and onnxruntime-genai
memory      its peak memory and its time from the file to the first token, beside the same, with int4 weights
perplexity  what int8 activations and a float16 cache cost it in accuracy
exports     optimum's GPT-2, T5 and Whisper, and SmolLM2, beside ONNX Runtime: as a stream, and with the cache by hand
"""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench.agreement import DisagreementError
from bench.language import models
from bench.language.decoders import (
    ENGINES,
    GENAI,
    LLAMA,
    LLAMA_FLASH,
    LLAMA_UNMAPPED,
    ONNX_RUNTIME,
    WEFT,
    WEFT_BY_HAND,
    WEFT_STREAM,
    Engine,
    Network,
)
from bench.language.footprint import PROMPT, measure_footprint
from bench.language.perplexity import perplexity
from bench.language.race import BURST, Race
from bench.language.text import english_tokens
from bench.race import Result, interleave
from bench.report import option_parser, positive, print_conditions, print_table, thread_count
from weftnn import Error

Options = argparse.Namespace
Row = list[str]

CONTEXTS = [128, 2048]
LOADS = 3
PERPLEXITY_TOKENS = 4096
PERPLEXITY_LIMIT = 0.01
RATIOS = {"Over llama.cpp": (WEFT, [LLAMA, LLAMA_FLASH, LLAMA_UNMAPPED]), "Over genai": (WEFT, [GENAI])}
EXPORT_RATIOS = {"Stream's speed": (WEFT_STREAM, [ONNX_RUNTIME]), "Speed by hand": (WEFT_BY_HAND, [ONNX_RUNTIME])}


class Table:
    """Figures of the chosen engines, after the ratios that those allow."""

    def __init__(self, ratios: dict[str, tuple[Engine, list[Engine]]], engines: Sequence[Engine]) -> None:
        self._engines = engines
        self._ratios = {
            title: (ours, [peer for peer in peers if peer in engines])
            for title, (ours, peers) in ratios.items()
            if ours in engines and set(peers) & set(engines)
        }
        self.header = [*self._ratios, *(engine.name for engine in engines)]

    def row(self, result: Result, threads: int, show: Callable[[float], str]) -> Row:
        """Each ratio is to the peer's best setting for this row."""
        ratios = [
            result.speed((ours, threads), baseline=min(((peer, threads) for peer in peers), key=result.median))
            for ours, peers in self._ratios.values()
        ]
        return [*(f"{ratio:.2f}" for ratio in ratios), *(show(result.median((e, threads))) for e in self._engines)]


def chosen(options: Options, *usual: Engine) -> list[Engine]:
    return [ENGINES[key] for key in options.engines] if options.engines else list(usual)


def each_smollm2(options: Options, usual_weights: Sequence[str]) -> Iterator[tuple[str, str]]:
    return itertools.product(options.models, options.weights or usual_weights)


@contextmanager
def measuring(subject: str, failures: list[str]) -> Iterator[None]:
    """One model's failure does not cost the figures of the others."""
    print(f"Measuring {subject}", file=sys.stderr)
    try:
        yield
    except (DisagreementError, Error) as error:
        failures.append(f"{subject}: {error}")


def print_rates(title: str, table: Table, results: dict[str, Result], thread_counts: Sequence[int]) -> None:
    for threads in thread_counts:
        rows = [
            [label, *table.row(result, threads, lambda each: f"{1 / each:.1f}"), f"{max(result.errors.values()):.3f}"]
            for label, result in results.items()
        ]
        print_table(f"{title}: tokens a second, {thread_count(threads)}", ["Work", *table.header, "Distance"], rows)


def time_generation(race: Race, label: str, contexts: Sequence[int], rounds: int) -> dict[str, Result]:
    """The longest context is filled once, and cut back for the others."""
    results = {context: race.generation(context, rounds) for context in sorted(contexts, reverse=True)}
    return {f"{label}, generating at {context:,}": results[context] for context in sorted(contexts)}


def speed(options: Options, failures: list[str]) -> None:
    engines, results = chosen(options, WEFT, GENAI, LLAMA, LLAMA_FLASH), {}
    contexts = CONTEXTS if options.contexts is None else options.contexts
    capacity = max([*contexts, options.prompt + BURST])
    for size, weights in each_smollm2(options, list(models.WEIGHTS)):
        network, label = models.smollm2(options.cache, size, weights, capacity), f"{size} {weights}"
        with measuring(label, failures):
            race = Race(network, english_tokens(network.path.parent, capacity), engines, options.threads)
            if options.prompt:
                results[f"{label}, a prompt of {options.prompt:,}"] = race.prompt(options.prompt, options.prompt_rounds)
            results |= time_generation(race, label, contexts, options.rounds)
            del race  # Or the next model's engines would be loaded beside these.
    print_rates("SmolLM2", Table(RATIOS, engines), results, options.threads)


def memory(options: Options, failures: list[str]) -> None:
    engines, context = chosen(options, WEFT, GENAI, LLAMA_FLASH, LLAMA_UNMAPPED), max(options.contexts or CONTEXTS)
    table, threads, rows = Table(RATIOS, engines), max(options.threads), []
    for size, weights in each_smollm2(options, ["int4"]):
        network, label = models.smollm2(options.cache, size, weights, context), f"{size} {weights}"
        with measuring(f"the memory of {label}", failures):
            full = {engine: measure_footprint(engine, network, threads, context) for engine in engines}
            for title, field in (
                (f"peak MB at {context:,}", "peak_bytes"),
                ("its growth since loading began", "growth_bytes"),
            ):
                sizes = Result({(engine, threads): [getattr(full[engine], field)] for engine in engines}, {})
                rows.append([f"{label}, {title}", *table.row(sizes, threads, lambda size: f"{size / 1e6:.0f}")])
            starts = {(engine, threads): partial(first_token_seconds, engine, network, threads) for engine in engines}
            times = Result(interleave(dict(starts.items()), LOADS), {})
            rows.append([f"{label}, file to first token, s", *table.row(times, threads, "{:.2f}".format)])
    title = f"Fresh processes, {thread_count(threads)}; a ratio is the peer's figure over weft's"
    print_table(title, ["Measure", *table.header], rows)


def first_token_seconds(engine: Engine, network: Network, threads: int) -> float:
    return measure_footprint(engine, network, threads, PROMPT).first_result_seconds


def accuracy(options: Options, failures: list[str]) -> None:
    rows = []
    for size, weights in each_smollm2(options, ["int4"]):
        network = models.smollm2(options.cache, size, weights, max(options.contexts or CONTEXTS))
        tokens = english_tokens(network.path.parent, PERPLEXITY_TOKENS + 1)
        with measuring(f"the perplexity of {size} {weights}", failures):
            exact, fast = (perplexity(network, tokens, is_exact=is_exact) for is_exact in (True, False))
            change = fast / exact - 1
            rows.append([f"{size} {weights}", f"{exact:.3f}", f"{fast:.3f}", f"{change:+.2%}"])
            if not abs(change) <= PERPLEXITY_LIMIT:
                raise DisagreementError(f"it changes by more than {PERPLEXITY_LIMIT:.0%}")
    header = ["Model", "strict", "standard, with a float16 cache", "Change"]
    print_table(f"weft's perplexity on {PERPLEXITY_TOKENS:,} tokens of Python's language reference", header, rows)


def exports(options: Options, failures: list[str]) -> None:
    engines, results = chosen(options, WEFT_STREAM, WEFT_BY_HAND, ONNX_RUNTIME), dict[str, Result]()
    for name in options.exports:
        network = models.decoder(options.cache, name)
        contexts = options.contexts or [network.capacity // 16, network.capacity]
        with measuring(name, failures):
            race = Race(network, english_tokens(network.path.parent, max(contexts)), engines, options.threads)
            results |= time_generation(race, name, contexts, options.rounds)
            del race
    print_rates("Decoders beside ONNX Runtime", Table(EXPORT_RATIOS, engines), results, options.threads)


PARTS = {"speed": speed, "memory": memory, "perplexity": accuracy, "exports": exports}


def context_length(text: str) -> int:
    if int(text) <= PROMPT:
        raise argparse.ArgumentTypeError(f"must be more than {PROMPT}")
    return int(text)


def main() -> None:
    parser = option_parser(__doc__, rounds=5)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["speed", "memory"], help="default: speed memory")
    parser.add_argument("--models", nargs="+", choices=models.SIZES, default=models.SIZES, help="default: both")
    parser.add_argument("--weights", nargs="+", choices=models.WEIGHTS, help="default: all for speed, else int4")
    parser.add_argument("--exports", nargs="+", choices=models.DECODERS, default=models.DECODERS, help="default: all")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, help="default: those that each part names")
    parser.add_argument("--contexts", nargs="*", type=context_length, metavar="N", help="default: a short and a long")
    parser.add_argument("--prompt", type=int, default=512, metavar="N", help="its tokens, or 0 for none; default: 512")
    parser.add_argument("--prompt-rounds", type=positive, default=2, metavar="N", help="default: 2")
    parser.add_argument("--cache", type=Path, default=Path("build/language"), metavar="FOLDER", help="for the models")
    options = parser.parse_args()
    options.threads = sorted(set(options.threads))

    print_conditions(chosen(options, LLAMA, GENAI, ONNX_RUNTIME), options.rounds)
    print(f"- Prompts have {options.prompt_rounds} rounds, and loading {LOADS}. llama.cpp counts with its best setting")
    print("- Distance is the most probability that any engine puts on other tokens than the last engine does")
    failures: list[str] = []
    for part in options.parts:
        PARTS[part](options, failures)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
