"""Settings of the stages from features to the gate. params.yaml explains each one."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from newsloop.config.base import Section, Share


class SplitSettings(Section):
    warmup_share: float = Field(0.3, gt=0, lt=1)
    holdout_share: float = Field(0.1, gt=0, lt=1)
    max_holdout_events: PositiveInt = 500_000
    unused_share: float = Field(0, ge=0, lt=1)

    @model_validator(mode="after")
    def leaves_events_for_the_ranker(self) -> Self:
        if self.warmup_share + self.holdout_share >= 1:
            raise ValueError("warmup_share and holdout_share must add up to less than 1")
        return self


class MemorySettings(Section):
    readers: PositiveInt = 2_000_000
    articles: PositiveInt = 1_000_000
    pairs: PositiveInt = 20_000_000
    events: PositiveInt = 5_000_000


class FeatureSettings(Section):
    max_topics: NonNegativeInt = 32
    min_topic_articles: PositiveInt = 5
    min_article_clicks: PositiveInt = 2
    clicks_per_reader: PositiveInt = 100
    max_clicks: PositiveInt = 500_000


class RetrievalSettings(Section):
    width: PositiveInt = 32
    hidden: list[PositiveInt] = [64]
    epochs: PositiveInt = 3
    batch_size: int = Field(1024, ge=2)
    learning_rate: PositiveFloat = 0.1


class NominatorSettings(Section):
    towers: NonNegativeInt = 20
    trending: NonNegativeInt = 60
    affinity: NonNegativeInt = 50
    followers: NonNegativeInt = 40
    newest: NonNegativeInt = 10


class ExampleSettings(Section):
    max_pages: PositiveInt = 60_000
    max_clicks: PositiveInt = 60_000
    negatives: PositiveInt = 23


class RankerSettings(Section):
    hidden: list[PositiveInt] = Field([128, 128], min_length=1)
    joint: bool = True
    epochs: PositiveInt = 8
    max_steps: PositiveInt = 2000
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.003
    caution: Share = 0.6


class RetrainingSettings(Section):
    warm_starts: NonNegativeInt = 0


class ScoringSettings(Section):
    reading_time_weight: Share = 0.25


class EvaluationSettings(Section):
    k: PositiveInt = 10
    max_questions: PositiveInt = 5000


class GateSettings(Section):
    metric: Literal["auto", "reading_time", "clicks"] = "auto"
    margin: Share = 0.02
    min_questions: PositiveInt = 30
    guardrail_tolerance: Share = 0.5
    max_overlap: Share = 0.95
    max_latency_ms: PositiveFloat = 50
