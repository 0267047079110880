"""Static embeddings from the weights that WordLlama's wheel ships: offline, and quick enough for any laptop."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from backstory.index.embedding import Embedding
from backstory.system.errors import BackstoryError

Vectors = NDArray[np.float32]
_MAX_CHARACTERS = 1500


class Embedder:
    name = "wordllama-l2-256"
    size = 256

    def __init__(self) -> None:
        # Found and not imported: the package's own loader would try to download its tokenizer.
        spec = importlib.util.find_spec("wordllama")
        if spec is None or spec.origin is None:
            raise BackstoryError("the wordllama package is missing; reinstall Backstory")
        folder = Path(spec.origin).parent
        (self._rows,) = load_file(folder / "weights" / "l2_supercat_256.safetensors").values()
        self._rows = self._rows.astype(np.float32)
        self._tokenizer = Tokenizer.from_file(
            str(folder / "tokenizers" / "l2_supercat_tokenizer_config.json")
        ).compile()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """The normalised mean of each text's token rows."""
        encodings = self._tokenizer.encode_batch([text[:_MAX_CHARACTERS] for text in texts], add_special_tokens=False)
        vectors = np.zeros((len(texts), self.size), np.float32)
        for vector, encoding in zip(vectors, encodings, strict=True):
            self._rows[encoding.ids].sum(axis=0, out=vector)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        return vectors


def embedder_for(wanted: Embedding) -> Embedder:
    """Takes `Embedding.of(settings)`. This and `embed` may raise EmbedderError. Only the default is cheap to make."""
    return Embedder()
