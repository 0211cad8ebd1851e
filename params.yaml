format_version: 1
seed: 0

data:
  events: null           # a file or folder; null takes the log of the simulated publisher
  items: null
  users: null
  format: table
  columns: {}            # newsloop's name: your column, where it is not recognised
  timezone: UTC          # of times that carry no offset
  date_order: null       # day-first or month-first, for dates such as 01/02/2026
  encoding: utf-8

simulator:               # used only while data.events is null
  readers: 2000
  days: 7
  articles_per_day: 60

validation:
  max_bad_share: 0.02    # bad rows are set aside up to this share; past it the run stops

text:
  encoder: null          # a sentence encoder for titles: a model hub name or a folder
