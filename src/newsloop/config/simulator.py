"""Settings of the simulated publisher. docs/simulator.md explains each one."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from newsloop.config.base import Section, Share


class SimulatorSettings(Section):
    readers: PositiveInt = 2000
    days: PositiveInt = 7
    articles_per_day: PositiveInt = 60
    page_size: int = Field(10, ge=1, le=100)
    visits_per_day: PositiveFloat = 1.2
    activity_spread: NonNegativeFloat = 0.7
    visit_seconds: PositiveFloat = 300
    click_logit: float = -1.5
    appeal_spread: NonNegativeFloat = 0.6
    lifetime_hours: PositiveFloat = 24
    taste_strength: NonNegativeFloat = 1.0
    taste_drift: Share = 0.02
    position_bias: NonNegativeFloat = 0.6
    boredom: NonNegativeFloat = 0.2
    clickbait_share: Share = 0.15
    loyalty_effect: NonNegativeFloat = 0.4
    variants_per_article: int = Field(0, ge=0, le=9)
    variant_taste: NonNegativeFloat = 0.5
    message_effects: dict[str, float] = {}
