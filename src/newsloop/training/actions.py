"""Train REINFORCE on logged actions: clicks with their returns, and articles passed over."""

from pathlib import Path

import numpy as np
import polars as pl

from newsloop.config import Settings
from newsloop.data.schema import Tables
from newsloop.features.questions import Questions, Split, sample
from newsloop.features.towers import Vocabulary
from newsloop.training.backend import fit, seed_everything
from newsloop.training.click_examples import ClickExamples, capped
from newsloop.training.record import TrainingRecord
from newsloop.training.reinforce import Reinforce
from newsloop.training.retrieval import batches_in_time, compiled, export_towers
from newsloop.training.rewards import discounted_returns, reading_times

_COLUMNS = ("time", "reader", "device", "region", "item_id", "propensity", "returns", "weight")


def train_reinforce(
    tables: Tables, split: Split, vocabulary: Vocabulary, settings: Settings, folder: Path
) -> TrainingRecord:
    actions, own, seed = logged_actions(tables, split, settings), settings.reinforce, settings.seed
    examples = ClickExamples.of(actions, tables, vocabulary, settings)
    columns = {
        name: actions[name].fill_null(0).to_numpy().astype(np.float32) for name in _COLUMNS[-3:]
    }
    batches = batches_in_time(
        examples, len(actions), settings.retrieval.batch_size, seed, **columns
    )
    seed_everything(seed)
    policy = compiled(Reinforce(vocabulary, settings.retrieval, own), settings.retrieval)
    fit("REINFORCE, imitating", policy, batches, own.imitation_epochs)
    policy.is_imitating.assign(False)
    losses = fit("REINFORCE", policy, batches, own.epochs)
    error = export_towers(policy, examples, len(vocabulary.articles), folder)
    return TrainingRecord(losses=losses, export_error=error)


def logged_actions(tables: Tables, split: Split, settings: Settings) -> pl.DataFrame:
    """Articles that were passed over teach only the behaviour head, so a weighted sample does."""
    asked, own = Questions(tables.events, until=split.holdout_start), settings.reinforce
    clicks = asked.clicks
    worth = reading_times(
        np.ones(len(clicks)), *(clicks[c].to_numpy() for c in ("dwell_seconds", "opinion"))
    )
    readers = clicks["reader"].rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
    returns = discounted_returns(
        readers, clicks["time"].to_numpy(), worth, own.discount, own.horizon_hours * 3600
    )
    clicks = capped(
        clicks.with_columns(returns=returns / (returns.mean() or 1), weight=1.0), settings
    )
    shown = asked.pages.select(*_COLUMNS[:4], "clicked", "propensity", item_id="items")
    passed = shown.explode("item_id", "clicked", "propensity").filter(~pl.col("clicked"))
    kept = sample(passed, len(clicks), settings.seed)
    weight = len(passed) / max(len(kept), 1) * len(clicks) / len(asked.clicks)
    both = [clicks.select(_COLUMNS), kept.with_columns(returns=0.0, weight=weight).select(_COLUMNS)]
    actions = pl.concat(both, how="vertical_relaxed").sort("time", maintain_order=True)
    return actions.with_columns(pl.col("weight") / pl.col("weight").mean())
