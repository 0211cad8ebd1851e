"""Train Mult-VAE or Mult-DAE, and compare it with linear baselines on held-out readers."""

from newsloop.stages import made
from newsloop.workspace import Workspace

_MOST_HELD_OUT = 2000


def run(workspace: Workspace) -> None:
    settings, seed = workspace.settings.autoencoder, workspace.settings.seed
    folder = made(workspace.artifacts / "autoencoder")
    if not settings.enabled:
        return
    import numpy as np

    from newsloop.data.schema import Tables
    from newsloop.evaluation.held_out_readers import judge_scores, split_reads
    from newsloop.features.questions import Questions, Split
    from newsloop.training.lasting import LastingTowers, read_matrix
    from newsloop.training.linear import ease_weights, weighted_factors
    from newsloop.training.record import TrainingRecord

    until = Split.load(workspace.artifacts / "features").holdout_start
    clicks = Questions(Tables.of(workspace).events, until).clicks
    reads, articles = read_matrix(clicks, settings, seed)
    held_out = min(reads.shape[0] // 10, _MOST_HELD_OUT)
    known, (given, wanted) = (
        reads[held_out:],
        split_reads(reads[:held_out], [0.8], np.random.default_rng(seed)),
    )
    scores = {
        "popularity": np.asarray(known.sign().sum(axis=0)),
        "ease": given.sign() @ ease_weights(known.sign(), settings.ease_penalty),
        "als": weighted_factors(known.sign(), seed)(given.sign()),
    }
    towers = LastingTowers(known, settings, seed)
    scores[settings.model] = towers.scores(given)
    comparison = {
        name: {m: e for k in (20, 100) for m, e in judge_scores(table, given, wanted, k).items()}
        for name, table in scores.items()
    }
    error = towers.export(articles, folder)
    TrainingRecord(losses=towers.losses, export_error=error, comparison=comparison).save(folder)
    figures = ", ".join(f"{name} {row['ndcg@100'].value:.3f}" for name, row in comparison.items())
    print(f"nDCG@100 on {held_out:,} held-out readers: {figures}.")
