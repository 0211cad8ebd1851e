format_version: 1
seed: 0

data:
  events: null           # a file, folder or SELECT query; null takes the simulated publisher's log
  items: null
  users: null
  database: null         # for queries; its password goes in NEWSLOOP_DATABASE_PASSWORD
  format: table
  columns: {}            # newsloop's name: your column, where it is not recognised
  event_names: {}        # your name: newsloop's, or ignore
  timezone: UTC          # of times that carry no offset
  date_order: null       # day-first or month-first, for dates such as 01/02/2026
  decimal_mark: null     # point or comma, for numbers such as 1,234
  encoding: utf-8

simulator:               # docs/simulator.md has the other settings
  readers: 2000
  days: 7
  articles_per_day: 60

validation:
  max_bad_share: 0.02    # bad rows are set aside up to this share; past it the run stops

text:
  encoder: null          # a sentence encoder for titles: a model hub name or a folder

split:                   # shares of events, in time order
  warmup_share: 0.3      # the ranker learns only after this, from towers that saw only this
  holdout_share: 0.1     # no model learns from the last part; the gate judges on it
  max_holdout_events: 500000
  unused_share: 0.0      # of the latest events, left out altogether; `newsloop tune` sets it

memory:                  # past these, the least recently active are forgotten
  readers: 2000000
  articles: 1000000
  pairs: 20000000        # counters such as reader and article, or reader and topic
  events: 5000000        # past this, examples come from a sample of readers; counters still see all

features:
  max_topics: 32         # rarer topics are folded away
  min_topic_articles: 5
  min_article_clicks: 2  # for an id embedding of its own
  clicks_per_reader: 100 # examples for the towers
  max_clicks: 500000

retrieval:
  width: 32
  hidden: [64]
  epochs: 3
  batch_size: 1024
  learning_rate: 0.1

nominators:              # how many articles each offers the ranker
  towers: 20
  trending: 60
  affinity: 50           # trending, reordered for the reader by vectors that learn live
  followers: 40          # what lately followed the reader's last articles
  newest: 10

examples:                # lists for the ranker
  max_pages: 60000       # pages that were shown
  max_clicks: 60000      # clicks, each against what the nominators offered then
  negatives: 23          # unclicked articles kept in a nominated list

ranker:
  hidden: [128, 128]
  joint: true            # score a page's articles against each other
  epochs: 8
  max_steps: 2000        # a large log gets fewer epochs
  batch_size: 128
  learning_rate: 0.003
  caution: 0.6           # how far to keep to articles like those that the site has shown

retraining:
  warm_starts: 0         # how many runs in a row may continue the last one, on new events only

dqn:                     # a rival candidate that ranks for later reward too
  enabled: true
  discount: 0.4
  activeness_weight: 0.05
  explore: false         # interleave with a perturbed network, and update every 30 minutes
  hidden: [32]
  epochs: 3
  learning_rate: 0.001

reinforce:               # a rival candidate with a top-K REINFORCE nominator
  enabled: false
  nominations: 30
  alone: false           # true drops the other nominators
  discount: 0.8
  horizon_hours: 72
  correct: true          # for the policy that made the log
  weight_cap: 20.0
  top_k: 16
  imitation_epochs: 1
  epochs: 3

budget:                  # plan every candidate's lists for the reader's time
  enabled: false
  agent: q_learning      # or sarsa; a discount of 0 makes either a bandit
  discount: 1.0
  rounds: 25

autoencoder:             # one more nominator in every candidate, for catalogues that last
  enabled: false
  model: blend           # vae, dae, or a blend of vae and two linear models
  nominations: 40
  max_articles: 5000
  max_readers: 50000
  epochs: 60
  ease_penalty: 300

scoring:
  reading_time_weight: 0.25  # 0 ranks by clicks, 1 by expected reading time

evaluation:
  k: 10
  max_questions: 5000    # of each task

gate:
  metric: auto           # reading_time or clicks, per reader; auto is reading time if it is logged
  margin: 0.02           # a retrain may be this much worse than the live release and the anchor
  min_questions: 30
  guardrail_tolerance: 0.5   # the share of the live release's coverage or diversity that may go
  max_overlap: 0.95      # between two readers' lists
  max_latency_ms: 50

rollout:
  first_share: 0.1       # of readers on a new canary; it then widens to half
  first_hours: 6
  window_hours: 24       # each reader is measured for this long from their first list
  long_term_window_hours: 72   # the same, for reinforcement-learning policies
  max_days: 7            # an undecided canary is settled after this

triggers:                # for `newsloop up`; null turns one of the first two off
  every_hours: 5
  new_events: 1000000
  watch_every_seconds: 300
  max_data_age_hours: 6
  max_click_rate_change: 0.4   # a larger change, or a larger topic shift, is drift
  max_topic_shift: 0.25

lists:
  diversity: 0.0         # 0 is relevance, 1 is novelty
  exploration: 0.1       # the chance that a slot is drawn from the best few
  exploration_pool: 20
  new_article_chance: 0.02

variants:
  sampler: contextual    # or, without context: ts, ts_check, ts_obs, ts_lat

messages:
  flip_share: 0.1        # of decisions are reversed at random, which makes effects measurable
  away_hours: 24         # until effects are known, readers away this long get a message
  outcome_hours: 24

log:
  retention_days: null   # counted back from the newest event; null keeps everything
  database: null         # postgresql://USER@HOST/NAME, for several hosts; null is SQLite in state/

cluster:
  dask: null             # a scheduler's address, such as tcp://HOST:8786
