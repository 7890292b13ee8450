"""English text that needs no download: chapters of Python's language reference, which come with the interpreter."""

from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

CHAPTERS = ["objects", "execmodel", "assignment", "calls", "comparisons", "import", "types"]


def english_tokens(folder: Path, count: int) -> list[int]:
    """By the tokenizer in `folder`. A paragraph is one line, without the indents and breaks that a terminal needs."""
    paragraphs = [" ".join(paragraph.split()) for name in CHAPTERS for paragraph in topics[name].split("\n\n")]
    tokens: list[int] = Tokenizer.from_file(str(folder / "tokenizer.json")).encode("\n\n".join(paragraphs)).ids
    if len(tokens) < count:
        raise ValueError(f"the text has only {len(tokens)} tokens, not {count}")
    return tokens[:count]
