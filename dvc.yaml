# The one definition of the pipeline: `newsloop run` makes a Prefect task of each stage.
# Outputs with `cache: false` are large and can be rebuilt from data/validated.
stages:
  sources:
    desc: Seal the server's log, and note what else has changed outside the workspace.
    cmd: newsloop stage sources
    always_changed: true
    outs:
      - artifacts/sources.yaml: {cache: false}
      - data/log: {cache: false, persist: true}
  simulate:
    desc: Write the simulated publisher's log, unless the workspace has data of its own.
    cmd: newsloop stage simulate
    params:
      - artifacts/sources.yaml: [code.simulate, simulation]
    outs:
      - data/simulated
  ingest:
    desc: Read every source into typed Parquet.
    cmd: newsloop stage ingest
    deps: [data/simulated, data/log]
    params:
      - data
      - artifacts/sources.yaml: [code.ingest, inputs, erased]
    outs:
      - data/ingested: {cache: false}
  validate:
    desc: Check the rows with Great Expectations, and set bad ones aside.
    cmd: newsloop stage validate
    deps: [data/ingested, expectations]
    params:
      - validation
      - text
      - artifacts/sources.yaml: [code.validate]
    outs:
      - data/validated
      - reports/data_docs: {cache: false}
      - reports/set_aside: {cache: false}
      - reports/validation.json
  parent:
    desc: Copy the release to continue from, if warm starts are on.
    cmd: newsloop stage parent
    deps: [data/validated]
    params:
      - artifacts/sources.yaml: [code.parent, conditions]
    outs:
      - artifacts/parent
      - artifacts/lineage.json
  features:
    desc: Split by time, and read the towers' inputs just before each click.
    cmd: newsloop stage features
    deps: [data/validated, artifacts/parent]
    params:
      - seed
      - split
      - memory
      - features
      - artifacts/sources.yaml: [code.features]
    outs:
      - artifacts/features: {cache: false}
  warm:
    desc: Fold the whole log into the state that a server starts from.
    cmd: newsloop stage warm
    deps: [data/validated, data/log, artifacts/parent, artifacts/lineage.json]
    params:
      - split
      - memory
      - artifacts/sources.yaml: [code.warm]
    outs:
      - artifacts/warm: {cache: false}
  early_towers:
    desc: Train the two towers on the warm-up, for the ranker's examples.
    cmd: newsloop stage early_towers
    deps: [artifacts/features, artifacts/parent]
    params:
      - seed
      - retrieval
      - artifacts/sources.yaml: [code.early_towers]
    outs:
      - artifacts/early_towers
  retrieval:
    desc: Train those towers further, on all but the holdout.
    cmd: newsloop stage retrieval
    deps: [artifacts/features, artifacts/early_towers]
    params:
      - seed
      - retrieval
      - artifacts/sources.yaml: [code.retrieval]
    outs:
      - artifacts/retrieval
  examples:
    desc: Read the ranker's features for pages that were shown and for nominated lists.
    cmd: newsloop stage examples
    deps:
      - data/validated
      - artifacts/features/split.json
      - artifacts/early_towers
      - artifacts/parent
    params:
      - seed
      - memory
      - nominators
      - examples
      - artifacts/sources.yaml: [code.examples]
    outs:
      - artifacts/examples: {cache: false}
      - reports/features.json
  ranker:
    desc: Train the ranker.
    cmd: newsloop stage ranker
    deps: [artifacts/examples, artifacts/parent]
    params:
      - seed
      - ranker
      - artifacts/sources.yaml: [code.ranker]
    outs:
      - artifacts/ranker
  dqn:
    desc: Train the dueling double DQN, if it is enabled.
    cmd: newsloop stage dqn
    deps: [artifacts/examples, artifacts/ranker]
    params:
      - seed
      - dqn
      - artifacts/sources.yaml: [code.dqn]
    outs:
      - artifacts/dqn
  reinforce:
    desc: Train the top-K REINFORCE nominator, if it is enabled.
    cmd: newsloop stage reinforce
    deps: [data/validated, artifacts/features]
    params:
      - seed
      - memory
      - features
      - retrieval
      - reinforce
      - artifacts/sources.yaml: [code.reinforce]
    outs:
      - artifacts/reinforce
  budget:
    desc: Train the time-budget agent, if it is enabled.
    cmd: newsloop stage budget
    params:
      - seed
      - budget
      - artifacts/sources.yaml: [code.budget]
    outs:
      - artifacts/budget
  autoencoder:
    desc: Train Mult-VAE or Mult-DAE beside linear baselines, if it is enabled.
    cmd: newsloop stage autoencoder
    deps: [data/validated, artifacts/features/split.json]
    params:
      - seed
      - memory
      - autoencoder
      - artifacts/sources.yaml: [code.autoencoder]
    outs:
      - artifacts/autoencoder
  package:
    desc: Put the models together as candidate releases.
    cmd: newsloop stage package
    deps:
      - artifacts/features/split.json
      - artifacts/lineage.json
      - artifacts/retrieval
      - artifacts/examples/quantiles.json
      - artifacts/ranker
      - artifacts/dqn
      - artifacts/reinforce
      - artifacts/budget
      - artifacts/autoencoder
      - reports/features.json
    params:
      - dqn
      - reinforce
      - budget
      - autoencoder
      - nominators
      - scoring
      - artifacts/sources.yaml: [code.package]
    outs:
      - artifacts/candidates
      - reports/training.json
  evaluate:
    desc: Ask the candidates, trending and the live release the held-out questions.
    cmd: newsloop stage evaluate
    deps:
      - data/validated
      - data/log
      - artifacts/parent
      - artifacts/features/split.json
      - artifacts/candidates
    params:
      - gate.metric
      - seed
      - memory
      - evaluation
      - lists
      - artifacts/sources.yaml: [code.evaluate, rivals]
    outs:
      - reports/evaluation.json
      - reports/plots
    metrics:
      - reports/metrics.json
  gate:
    desc: Judge the candidates. Only `newsloop run` acts on the verdict.
    cmd: newsloop stage gate
    deps: [reports/evaluation.json, reports/training.json]
    params:
      - gate
      - artifacts/sources.yaml: [code.gate]
    outs:
      - reports/gate.json
  variants:
    desc: Compare random, best single and contextual choice of variants on the log.
    cmd: newsloop stage variants
    deps: [data/validated]
    params:
      - seed
      - memory
      - artifacts/sources.yaml: [code.variants]
    outs:
      - reports/variants.json
  messages:
    desc: Estimate what each channel's messages do, if any were decided.
    cmd: newsloop stage messages
    deps: [data/validated, data/log]
    params:
      - gate.metric
      - messages.outcome_hours
      - artifacts/sources.yaml: [code.messages]
    outs:
      - reports/messages: {cache: false}

plots:
  - reports/plots/calibration.csv:
      title: Clicks against predicted chance
      x: predicted
      y: observed
  - reports/plots/diversity.csv:
      title: What each setting of the diversity dial costs and buys
      x: dial
      y: [ndcg, diversity, coverage]
