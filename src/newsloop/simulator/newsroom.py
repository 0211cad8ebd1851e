"""The simulated publisher's articles: what it says about them, and what only readers find out."""

from typing import Any

import numpy as np

from newsloop.config.simulator import SimulatorSettings
from newsloop.features.layout import DAY, HOUR

# For each topic, its section and the subjects of its headlines.
TOPICS = {
    "politics": ("news", "election,coalition talks,senate vote,new minister,referendum"),
    "crime": ("news", "fraud trial,police inquiry,court ruling,prison reform,bank raid"),
    "world": ("news", "peace talks,border dispute,summit,aid convoy,trade treaty"),
    "economy": ("business", "interest rate,inflation,wage deal,jobs report,tax plan"),
    "housing": ("business", "rent cap,mortgage market,building boom,zoning row,house price"),
    "football": ("sport", "cup final,transfer window,derby,title race,new coach"),
    "cycling": ("sport", "mountain stage,time trial,sprint finish,tour route,track record"),
    "science": ("ideas", "comet probe,fossil find,gene study,telescope,fusion test"),
    "climate": ("ideas", "heatwave,wind farm,flood defence,drought,carbon target"),
    "health": ("life", "hospital queue,vaccine trial,sleep study,flu season,diet advice"),
    "food": ("life", "sourdough,street market,harvest menu,soup recipe,new bistro"),
    "culture": ("life", "film festival,debut novel,opera premiere,gallery,album"),
}
TOPIC_NAMES = list(TOPICS)
_PLAIN = ("The {}, explained", "What comes after the {}", "Inside the {}", "The {} in numbers")
_BAIT = ("You won't believe the {}", "The shocking secret of the {}")
# Some clickbait has a plain headline, so words alone cannot find it all.
_OBVIOUS_BAIT = 0.75
_BACKLOG_DAYS = 2


class Newsroom:
    """Arrays with one entry for each article, in order of publication."""

    def __init__(self, settings: SimulatorSettings, start: float, seeds: list[int]) -> None:
        """One seed for each day, so that a longer run begins with the same articles."""
        days = range(-_BACKLOG_DAYS, len(seeds))
        parts = [_day(settings, start, day, seeds[max(day, 0)]) for day in days]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        self.published_at, self.topic = columns["published_at"], columns["topic"]
        self.read_seconds, self._titles = columns["read_seconds"], columns["title"]
        self.appeal, self.substance = columns["appeal"], columns["substance"]
        self.lifetime, self.is_clickbait = columns["lifetime"], columns["is_clickbait"]
        # What each variant adds to the logit of a click, for readers on each of three devices.
        self.variant_appeal = columns["variant_appeal"]
        self.ids = [f"article-{number}" for number in range(len(self.topic))]
        self.numbers = {item: number for number, item in enumerate(self.ids)}

    def published(self, since: float, before: float) -> range:
        return range(*np.searchsorted(self.published_at, [since, before]))

    def listing(self, number: int) -> dict[str, Any]:
        """The row of the items table."""
        topic = TOPIC_NAMES[self.topic[number]]
        return {
            "item_id": self.ids[number],
            "published_at": float(self.published_at[number]),
            "title": str(self._titles[number]),
            "topics": [topic],
            "section": TOPICS[topic][0],
            "read_seconds": float(self.read_seconds[number]),
            "variants": [str(variant) for variant in range(self.variant_appeal.shape[1])] or None,
        }


def _day(settings: SimulatorSettings, start: float, day: int, seed: int) -> dict[str, Any]:
    random = np.random.default_rng([seed, 1, day + _BACKLOG_DAYS])
    count = settings.articles_per_day
    variants = count, settings.variants_per_article
    topic = random.integers(len(TOPICS), size=count)
    is_clickbait = random.random(count) < settings.clickbait_share
    sounds_like_bait = is_clickbait & (random.random(count) < _OBVIOUS_BAIT)
    titles = [
        random.choice(_BAIT if bait else _PLAIN).format(
            random.choice(TOPICS[TOPIC_NAMES[number]][1].split(","))
        )
        for number, bait in zip(topic, sounds_like_bait, strict=True)
    ]
    return {
        "published_at": np.sort(start + DAY * (day + random.random(count))).round(),
        "topic": topic,
        "title": np.array(titles),
        "read_seconds": random.lognormal(np.log(120), 0.5, count).round(),
        "appeal": random.normal(0, settings.appeal_spread, count) + is_clickbait,
        "substance": np.where(is_clickbait, random.beta(2, 10, count), random.beta(6, 3, count)),
        "lifetime": random.lognormal(np.log(settings.lifetime_hours * HOUR), 0.5, count),
        "is_clickbait": is_clickbait,
        "variant_appeal": random.normal(0, 0.5, (*variants, 1))
        + random.normal(0, settings.variant_taste, (*variants, 3)),
    }
