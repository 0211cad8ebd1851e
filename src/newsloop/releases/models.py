"""The files of a release, loaded for ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path

import onnxruntime

from newsloop.features.jit import Array
from newsloop.features.quantiles import Quantiles
from newsloop.features.towers import Vocabulary
from newsloop.releases import files
from newsloop.releases.pointer import TRENDING
from newsloop.releases.recipe import Recipe, release_id
from newsloop.releases.registry import Registry


class Network:
    def __init__(self, model: Path | bytes) -> None:
        self._model = model.read_bytes() if isinstance(model, Path) else model
        options = onnxruntime.SessionOptions()
        # One request is too small to share between threads; workers use the other cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors arrive as exceptions
        self._session = onnxruntime.InferenceSession(
            self._model, options, providers=["CPUExecutionProvider"]
        )
        self._outputs = [self._session.get_outputs()[0].name]

    def __reduce__(self) -> tuple[type["Network"], tuple[bytes]]:
        return Network, (self._model,)

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        output: Array = self._session.run(self._outputs, inputs)[0]
        return output


class TowerModels:
    def __init__(self, folder: Path, prefix: str = "") -> None:
        vocabulary, reader, article = (folder / f"{prefix}{name}" for name in files.TOWER_FILES)
        self.vocabulary = Vocabulary.read(vocabulary)
        self.reader, self.article = Network(reader), Network(article)


class Release:
    def __init__(self, folder: Path) -> None:
        self.id, self.recipe = release_id(folder), Recipe.read(folder)
        self.towers = TowerModels(folder)
        self.more_towers = {n: TowerModels(folder, f"{n}_") for n in self.recipe.more_nominators}
        self.quantiles = Quantiles.read(folder / files.QUANTILES)
        self.ranker = Network(folder / files.RANKER)
        self.advantage, self.perturbed, self.budget_agent = (
            Network(folder / name) if (folder / name).exists() else None
            for name in (files.ADVANTAGE, files.PERTURBED, files.BUDGET_AGENT)
        )


def load_release(registry: Registry, release: str) -> Release | None:
    """None for trending, which needs no files."""
    return None if release == TRENDING else Release(registry.verified(release))
