"""Models for lasting catalogues on MovieLens 100K: ratings as reads, split 80/10/10 at random."""

import sys
from collections import defaultdict
from contextlib import redirect_stdout

import numpy as np

from benchmarks.workspaces import DATA, require_data, workspace_through
from newsloop.config.policies import AutoencoderSettings
from newsloop.data.schema import Tables
from newsloop.evaluation.held_out_readers import judge_scores, split_reads
from newsloop.features.questions import Questions
from newsloop.training.lasting import LastingTowers, read_matrix
from newsloop.training.linear import ease_weights, weighted_factors


def main() -> None:
    require_data()
    data = {"events": str(DATA / "ml-100k"), "format": "movielens"}
    with workspace_through("validate", data=data) as workspace:
        clicks = Questions(Tables.of(workspace).events).clicks
    reads, _ = read_matrix(clicks, AutoencoderSettings(), 0)
    results = defaultdict(list)
    for seed in range(5):
        train, validation, test = split_reads(reads, [0.8, 0.1], np.random.default_rng(seed))
        scores = {
            "ease": train.sign() @ ease_weights(train.sign(), 300),
            "als": weighted_factors(train.sign(), seed)(train.sign()),
        }
        for model in ("dae", "vae", "blend"):
            with redirect_stdout(sys.stderr):
                scores[model] = LastingTowers(train, AutoencoderSettings(model=model), seed).scores(
                    train
                )
        for name, table in scores.items():
            results[name].append(
                [e.value for e in judge_scores(table, train + validation, test, 10).values()]
            )
    print("model  nDCG@10 (SD)     Recall@10")
    for name, rows in results.items():
        (ndcg, recall), spread = np.mean(rows, axis=0), np.std(rows, axis=0, ddof=1)[0]
        print(f"{name:7}{ndcg:.4f} ({spread:.4f})  {recall:.4f}")


if __name__ == "__main__":
    main()
