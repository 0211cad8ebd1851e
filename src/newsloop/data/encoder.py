"""Titles as vectors, from a pretrained sentence encoder on ONNX Runtime."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from newsloop.data.sources import digest, files_under, stamp
from newsloop.errors import NewsloopError, missing_extra
from newsloop.workspace import Workspace, replacing

Encoder = Callable[[Sequence[str]], np.ndarray]
MAX_TOKENS = 128
_BATCH = 64
_MODELS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"


def load_encoder(name_or_folder: str) -> Encoder:
    """A function from texts to unit-length float32 vectors, one row for each text."""
    import onnxruntime

    try:
        from tokenizers import Tokenizer, Truncation
    except ImportError:
        raise missing_extra("text.encoder", "text") from None

    folder = _model_folder(name_or_folder)
    try:
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        session = onnxruntime.InferenceSession(
            str(_model_file(folder)), providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # neither library has a narrower common class
        raise NewsloopError(f"The encoder {name_or_folder} cannot be loaded: {error}") from None
    limit = Truncation(MAX_TOKENS)
    input_names = [each.name for each in session.get_inputs()]
    pooling = json.loads((folder / _POOLING).read_text()) if (folder / _POOLING).exists() else {}

    def embed(ids: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed = {name: inputs.get(name, np.zeros_like(ids)) for name in input_names}
        states = session.run(None, feed)[0]
        if states.ndim == 3:
            states = states[:, 0] if pooling.get("pooling_mode_cls_token") else states.mean(axis=1)
        lengths = np.linalg.norm(states, axis=1, keepdims=True)
        return np.asarray(states / np.maximum(lengths, 1e-12), np.float32)

    width = embed(np.zeros((1, 1), np.int64)).shape[1]

    def encode(texts: Sequence[str]) -> np.ndarray:
        tokens = [tokenizer.encode(text, padding=None, truncation=limit).ids for text in texts]
        # Batches of one length need no padding, so a vector does not depend on its neighbours.
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        by_length.pop(0, None)
        vectors = np.zeros((len(tokens), width), np.float32)
        for rows in by_length.values():
            for start in range(0, len(rows), _BATCH):
                batch = rows[start : start + _BATCH]
                vectors[batch] = embed(np.array([tokens[row] for row in batch], np.int64))
        return vectors

    return encode


def embed_titles(items: pl.DataFrame, encoder: str, workspace: Workspace) -> pl.DataFrame:
    """Fill `embedding` where there is only a title. Each title is embedded once across runs."""
    titles = items.filter(pl.col("embedding").is_null())["title"].drop_nulls()
    if titles.is_empty():
        return items
    local = workspace.root / encoder
    folder = _model_folder(str(local) if local.is_dir() else encoder)
    cache = workspace.state / f"title-vectors/{digest(stamp(files_under(folder)))}.parquet"
    schema = pl.Schema({"title": pl.String(), "vector": items.schema["embedding"]})
    known = pl.read_parquet(cache, glob=False) if cache.exists() else schema.to_frame()
    new = titles.filter(~titles.is_in(known["title"].implode())).unique(maintain_order=True)
    if len(new):
        vectors = load_encoder(str(folder))(new.to_list())
        known = pl.concat([known, pl.DataFrame({"title": new, "vector": vectors}).cast(schema)])
        with replacing(cache) as file:
            known.write_parquet(file)
    given, made = items["embedding"].list.len().max(), len(known["vector"][0])
    if given not in (None, made):
        raise NewsloopError(
            f"The items' own embeddings have {given!s} numbers and text.encoder gives {made}. "
            "Use the encoder that made them, or set data.columns to {embedding: ''} to ignore them."
        )
    filled = items.join(known, on="title", how="left", maintain_order="left")
    return filled.with_columns(pl.coalesce("embedding", "vector")).drop("vector")


def _model_file(folder: Path) -> Path | None:
    return next((folder / name for name in _MODELS if (folder / name).exists()), None)


def _model_folder(name_or_folder: str) -> Path:
    folder = Path(name_or_folder).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name_or_folder)
    if not (_model_file(folder) and (folder / "tokenizer.json").exists()):
        raise NewsloopError(
            f"The encoder {name_or_folder} needs tokenizer.json and {' or '.join(_MODELS)}. "
            "Choose one with an ONNX export, such as Xenova/all-MiniLM-L6-v2."
        )
    return folder


def _from_hub(name: str) -> Path:
    """The hub is asked only for a model that is not on this machine yet."""
    try:
        import huggingface_hub as hub
    except ImportError:
        raise missing_extra("text.encoder", "text") from None
    try:
        for file in _MODELS:
            if isinstance(cached := hub.try_to_load_from_cache(name, file), str):
                folder = Path(cached.removesuffix(file))
                if (folder / "tokenizer.json").exists():
                    return folder
        wanted = [*_MODELS, "tokenizer.json", _POOLING]
        return Path(hub.snapshot_download(name, allow_patterns=wanted))
    except Exception as error:  # its errors come from several HTTP libraries
        raise NewsloopError(
            f"text.encoder {name} is not a folder, and the model hub did not supply it "
            f"({type(error).__name__}). Check the name and the connection, or name a folder."
        ) from None
