"""Settings of the optional policies. params.yaml explains each one."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from newsloop.config.base import Section, Share


class DqnSettings(Section):
    enabled: bool = True
    discount: float = Field(0.4, ge=0, lt=1)
    activeness_weight: NonNegativeFloat = 0.05
    explore: bool = False
    hidden: list[PositiveInt] = [32]
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 0.001


class ReinforceSettings(Section):
    enabled: bool = False
    nominations: PositiveInt = 30
    alone: bool = False
    discount: Share = 0.8
    horizon_hours: PositiveFloat = 72
    correct: bool = True
    weight_cap: float = Field(20.0, ge=1)
    top_k: PositiveInt = 16
    imitation_epochs: PositiveInt = 1
    epochs: PositiveInt = 3


class BudgetSettings(Section):
    enabled: bool = False
    agent: Literal["q_learning", "sarsa"] = "q_learning"
    discount: Share = 1.0
    rounds: PositiveInt = 25


class AutoencoderSettings(Section):
    enabled: bool = False
    model: Literal["vae", "dae", "blend"] = "blend"
    nominations: PositiveInt = 40
    max_articles: int = Field(5000, ge=2)
    max_readers: PositiveInt = 50_000
    epochs: PositiveInt = 60
    ease_penalty: PositiveFloat = 300
