"""The files of a release, loaded for ONNX Runtime."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import onnxruntime
from pydantic import BaseModel

from newsloop.config.pipeline import NominatorSettings
from newsloop.features.jit import Array
from newsloop.features.quantiles import Quantiles
from newsloop.features.towers import Vocabulary
from newsloop.releases import files
from newsloop.workspace import file_hash


class Network:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        # One request is too small to share between threads; workers use the other cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors arrive as exceptions
        self._session = onnxruntime.InferenceSession(
            path.read_bytes(), options, providers=["CPUExecutionProvider"]
        )
        self._outputs = [self._session.get_outputs()[0].name]

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        output: Array = self._session.run(self._outputs, inputs)[0]
        return output


class TowerModels:
    def __init__(self, folder: Path) -> None:
        self.vocabulary = Vocabulary.model_validate_json((folder / files.VOCABULARY).read_bytes())
        self.reader = Network(folder / files.READER_TOWER)
        self.article = Network(folder / files.ARTICLE_TOWER)


class Recipe(BaseModel):
    """How a release uses its models, and the span of events that they learned from."""

    format_version: Literal[1] = 1
    nominators: NominatorSettings
    reading_time_weight: float
    trained_from: float
    trained_until: float


class Release:
    def __init__(self, folder: Path) -> None:
        self.recipe = Recipe.model_validate_json((folder / files.RECIPE).read_bytes())
        self.towers = TowerModels(folder)
        self.quantiles = Quantiles.model_validate_json((folder / files.QUANTILES).read_bytes())
        self.ranker = Network(folder / files.RANKER)
        # Named by content, so that what is served is what was judged.
        hashes = "".join(file_hash(folder / name) for name in files.MODEL_FILES)
        day = datetime.fromtimestamp(self.recipe.trained_until, UTC)
        self.id = f"{day:%Y%m%d}-{hashlib.sha256(hashes.encode()).hexdigest()[:10]}"
