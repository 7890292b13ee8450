"""The benchmark of language and speech models. `python -m bench.language` runs it."""
