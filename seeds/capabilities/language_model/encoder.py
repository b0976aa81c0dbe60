"""Turn a sentence into one vector for each token, with a BERT encoder written in numpy.

The usual runtimes need torch, or ONNX files. This reads the model's safetensors file directly, and
a test compares its vectors with those of the sentence-transformers library.
"""

import json
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from seeds.capabilities.language_model.files import CONFIG, VOCABULARY, WEIGHTS

Vectors = NDArray[np.float32]

_WORD_VECTORS = "embeddings.word_embeddings.weight"
# The model numbers its tokens as XLM-RoBERTa does: these three, and SentencePiece's ids plus one.
_START, _END, _UNKNOWN = 0, 2, 3


class Encoder:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / CONFIG).read_bytes())
        if config["model_type"] != "bert" or config["hidden_act"] != "gelu":
            raise ValueError("it is not a BERT encoder")
        self._layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._width: int = config["hidden_size"]
        self._epsilon: float = config["layer_norm_eps"]
        self._max_tokens: int = config["max_position_embeddings"]
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / VOCABULARY))

        self._file = (folder / WEIGHTS).open("rb")
        header_size = int.from_bytes(self._file.read(8), "little")
        if header_size > 2**20:
            raise ValueError(f"{WEIGHTS} is not a safetensors file")
        self._tensors = json.loads(self._file.read(header_size))
        self._data_start = 8 + header_size
        # The word vectors are four fifths of the file, so they stay on disk until they are used.
        self._weights = {
            name: self._read(name, 0, prod(tensor["shape"])).reshape(tensor["shape"])
            for name, tensor in self._tensors.items()
            if name != _WORD_VECTORS and name.endswith((".weight", ".bias"))
        }

    def encode(self, text: str) -> Vectors:
        """Return a row for each token, between the rows of the start and end markers.

        Tokens beyond the model's longest input are silently dropped.
        """
        pieces = self._tokenizer.encode(text)[: self._max_tokens - 2]
        tokens = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        state = np.stack([self._read(_WORD_VECTORS, t * self._width, self._width) for t in tokens])
        state += self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
        state += self._weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normalize("embeddings", state)
        for index in range(self._layers):
            layer = f"encoder.layer.{index}"
            attended = self._attend(f"{layer}.attention.self", state)
            state = self._add_output(f"{layer}.attention.output", attended, state)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", state))
            state = self._add_output(f"{layer}.output", widened, state)
        return state

    def log_likelihood(self, word: str) -> float:
        """Estimate how common this spelling of `word` was in the tokenizer's training text."""
        return float(sum(map(self._tokenizer.get_score, self._tokenizer.encode(word))))

    def _read(self, name: str, start: int, count: int) -> Vectors:
        tensor = self._tensors[name]
        if tensor["dtype"] != "F32":
            raise ValueError("its weights are not 32-bit floats")
        self._file.seek(self._data_start + tensor["data_offsets"][0] + 4 * start)
        data = self._file.read(4 * count)
        if len(data) < 4 * count:
            raise ValueError(f"{WEIGHTS} is cut short")
        return np.frombuffer(data, "<f4")

    def _attend(self, name: str, state: Vectors) -> Vectors:
        query, key, value = (
            self._linear(f"{name}.{part}", state)
            .reshape(len(state), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        attended: Vectors = (shares @ value).swapaxes(0, 1).reshape(state.shape)
        return attended

    def _add_output(self, name: str, inner: Vectors, state: Vectors) -> Vectors:
        return self._normalize(name, state + self._linear(f"{name}.dense", inner))

    def _linear(self, name: str, state: Vectors) -> Vectors:
        result: Vectors = state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _normalize(self, name: str, state: Vectors) -> Vectors:
        centred = state - state.mean(axis=-1, keepdims=True)
        spread = np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        normalized: Vectors = centred / spread * scale + shift
        return normalized


def _gelu(x: Vectors) -> Vectors:
    """Apply the usual approximation of GELU, since numpy has no error function."""
    result: Vectors = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return result
