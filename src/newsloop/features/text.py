"""Turn words, labels and embeddings into numbers that are the same in every process."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from newsloop.features.jit import Array
from newsloop.features.layout import CONTENT_WIDTH

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # \w leaves out these scripts' vowel signs
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_INDIC}])+")
_ACCENTS = re.compile("[\u0300-\u036f]")


def plain(label: str) -> str:
    return label.strip().casefold()


def id_hash(name: str) -> int:
    """A 31-bit hash that is never a small number."""
    # A CRC is linear, so similar ids would get related bits without the multiplication.
    mixed = zlib.crc32(name.encode()) * 0x9E3779B97F4A7C15
    return max((mixed >> 33) & 0x7FFFFFFF, 16)


@lru_cache(maxsize=1 << 16)
def token(kind: str, label: str | None) -> int:
    return id_hash(f"{kind}:{plain(label)}") if label else 0


def words(text: str | None) -> list[str]:
    """The distinct words of a text, without case or accents.

    >>> words("São Paulo: SAO paulo's 東京")
    ['sao', 'paulo', 's', '東', '京']
    """
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text or "")).casefold()
    return list(dict.fromkeys(_WORD.findall(bare)))


def word_tokens(text: str | None) -> list[int]:
    return [token("word", word) for word in words(text)]


def sketch(tokens: Sequence[int]) -> Array:
    """A unit vector whose dot product with another estimates the cosine of the token sets."""
    vector = np.zeros(CONTENT_WIDTH, np.float32)
    for value in tokens:
        vector[value % CONTENT_WIDTH] += 1 if value & (1 << 20) else -1
    return _unit(vector)


def project(embedding: Sequence[float] | Array) -> Array:
    """A unit vector of the store's width that keeps the embedding's angles."""
    given = np.asarray(embedding, np.float64)
    if len(given) <= CONTENT_WIDTH:
        return _unit(np.pad(given, (0, CONTENT_WIDTH - len(given))))
    return _unit(given @ _projection(len(given)))


@lru_cache(maxsize=4)
def _projection(width: int) -> Array:
    # Only the legacy generator promises the same numbers in every NumPy release.
    return np.random.RandomState(0).standard_normal((width, CONTENT_WIDTH))


def _unit(vector: Array) -> Array:
    return (vector / (float(np.linalg.norm(vector)) or 1)).astype(np.float32)
