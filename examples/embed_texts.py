"""Embeds each line of a text file with MiniLM on a Ray cluster, and writes the embeddings as Parquet files.

Usage: python embed_texts.py TEXTS FOLDER. It needs the packages weftnn[ray], huggingface_hub and tokenizers.
It joins the cluster that RAY_ADDRESS names, or else starts one that no other machine can reach.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import ray
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from weftnn.ray import Predictor, cluster

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256


class Embedder(Predictor):
    """Each worker fetches and loads the model once."""

    def __init__(self) -> None:
        super().__init__(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        self._tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.enable_padding()

    def __call__(self, batch: Mapping[str, npt.NDArray[Any]]) -> dict[str, npt.NDArray[Any]]:
        encodings = self._tokenizer.encode_batch(batch["text"].tolist())
        tokens = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        outputs = super().__call__({"input_ids": tokens, "attention_mask": mask, "token_type_ids": tokens * 0})
        totals = outputs["last_hidden_state"].sum(axis=1, where=mask[..., None] > 0)
        return {**batch, "embedding": totals / np.linalg.norm(totals, axis=1, keepdims=True)}


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with cluster():
        ray.data.read_text(sys.argv[1]).map_batches(Embedder, batch_size=32, num_cpus=1).write_parquet(sys.argv[2])
