"""SARSA and Q-learning for time-budget lists, on simulated catalogues of many shapes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from newsloop.config.policies import BudgetSettings
from newsloop.features.jit import Array
from newsloop.recommender.time_budget import SHORTLIST, SLOTS, plan
from newsloop.releases import files
from newsloop.training.backend import Tensor, export, keras, seed_everything, tf
from newsloop.training.record import TrainingRecord

_LISTS, _CATALOGUE, _EXPLORATION, _REPLAYED_ROUNDS = 1500, 200, 0.15, 3


def train_agent(settings: BudgetSettings, seed: int, folder: Path) -> TrainingRecord:
    """A slot's reward is what it adds to the chance of a pick, which sums to the play rate."""
    seed_everything(seed)
    random = np.random.default_rng(seed)
    layers = [
        keras.layers.Dense(64, "swish"),
        keras.layers.Dense(64, "swish"),
        keras.layers.Dense(1),
    ]
    network = keras.Sequential([keras.layers.InputLayer((8,)), *layers])
    steps = settings.rounds * _REPLAYED_ROUNDS * _LISTS * SLOTS // 128
    rate = keras.optimizers.schedules.CosineDecay(0.005, steps, alpha=0.02)
    network.compile(keras.optimizers.legacy.Adam(rate), "mse", steps_per_execution=64)

    @tf.function(input_signature=[tf.TensorSpec((None, 8))])  # type: ignore[untyped-decorator]
    def value(inputs: Tensor) -> Tensor:
        # The slot's own gain is one of the inputs, so the network learns only what follows it.
        return inputs[:, 1] + settings.discount * network(inputs)[:, 0]

    def agent(inputs: Mapping[str, Array]) -> Any:
        return value(inputs["inputs"]).numpy()

    memory, losses = [], []
    for done in range(settings.rounds):
        explores = random.random((SLOTS, _LISTS, 1)) < _EXPLORATION
        noise = explores * random.gumbel(0, 0.1, (SLOTS, _LISTS, SHORTLIST))
        episode, lists = list(plan(agent, *_catalogues(random), SLOTS, noise)), np.arange(_LISTS)
        onward = [
            step.values[lists, step.choice]
            if settings.agent == "sarsa"
            else step.values.max(axis=1)
            for step in episode[1:]
        ]
        targets = np.nan_to_num([*onward, np.zeros(_LISTS)], neginf=0)
        taken = np.array([step.inputs[lists, step.choice] for step in episode])
        was_open = np.array([step.is_open for step in episode])
        memory.append((taken[was_open], targets[was_open].astype(np.float32)))
        inputs, wanted = map(np.concatenate, zip(*memory[-_REPLAYED_ROUNDS:], strict=True))
        losses.append(network.fit(inputs, wanted, batch_size=128, verbose=0).history["loss"][0])
        if done % 5 == 4:
            print(f"budget agent: round {done + 1} of {settings.rounds}", flush=True)
    error = export(
        lambda inputs: value(inputs), {"inputs": inputs[:256]}, folder / files.BUDGET_AGENT
    )
    return TrainingRecord(losses=losses, export_error=error)


def _catalogues(random: np.random.Generator) -> tuple[Array, Array, Array]:
    """From few likely clicks to many, with even or skewed costs, and from one read's time to 15."""
    centre, spread = random.uniform(-6, -2, (_LISTS, 1)), random.uniform(0.5, 2.5, (_LISTS, 1))
    logits = np.sort(random.normal(centre, spread, (_LISTS, _CATALOGUE)))[:, -SHORTLIST:]
    even = random.uniform(0, 2, logits.shape)
    costs = np.where(random.random((_LISTS, 1)) < 0.5, even, random.lognormal(0, 0.6, logits.shape))
    return logits, costs, np.exp(random.uniform(0, np.log(15), _LISTS))
