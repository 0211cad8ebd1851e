"""Dueling-bandit gradient descent on the weights of an exported network."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from newsloop.features.jit import Array
from newsloop.releases import files

REACH, STEP = 0.1, 0.05  # DRN's alpha and eta


def perturb(folder: Path, random: np.random.Generator) -> None:
    """Draw a new rival for the folder's advantage network."""
    model = onnx.load(folder / files.ADVANTAGE)
    _change(model, lambda _, weights: weights * (1 + REACH * random.uniform(-1, 1, weights.shape)))
    onnx.save(model, folder / files.PERTURBED)


def step_towards_rival(folder: Path) -> None:
    """The paper's W + eta * W~ would inflate every weight, so this moves by the difference."""
    model, rival = (onnx.load(folder / name) for name in (files.ADVANTAGE, files.PERTURBED))
    theirs = {tensor.name: numpy_helper.to_array(tensor) for tensor in rival.graph.initializer}
    _change(model, lambda name, weights: weights + STEP * (theirs[name] - weights))
    onnx.save(model, folder / files.ADVANTAGE)


def _change(model: onnx.ModelProto, changed: Callable[[str, Array], Array]) -> None:
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and tensor.dims:
            weights = changed(tensor.name, numpy_helper.to_array(tensor)).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
