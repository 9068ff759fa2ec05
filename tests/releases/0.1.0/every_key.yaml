# Every key that this release's docs show, but for those of the other kinds of source: see sources.yaml.
name: demand
source:
  database: postgresql://reader:${PASSWORD}@127.0.0.1/shop
  table: public.sales
  overlap: 14
  updated_at: changed
  timeout: 60
future:
  url: http://127.0.0.1/prices
  headers: {Authorization: "Bearer ${PASSWORD}"}
  next: meta.more
  format: json
  records: data.rows
columns:
  id: [region, store]
  time: [year, month]
  target: 5
  known: [price, promo]
  past: [footfall]
horizon: 12
schedule: "0 5 * * *"
timezone: Europe/Berlin
frequency: monthly
aggregate: sum
gaps: zero
min: 0
max: 1000000
checks:
  max_bad_share: 0.2
  max_age: 3
  accept_unit_change: 2025-03-01
  bounds: reject
  unit_change: warn
  frozen: set_aside
  freshness: reject
  volume: ignore
  coverage: reject
  missing: ignore
  expectations:
    - expect: expect_column_values_to_be_between
      settings: {column: price, min_value: 0, max_value: 500}
      action: set_aside
features:
  lags: [1..24, 36..120 by 12]
  seasonal_lags: [1, 2]
  rolling: [3, 12]
  fourier: [hour, weekday, day, day_of_year, week, month, quarter]
  cycles: [132, 10.5]
  calendar: [minute, hour, weekday, day, day_of_year, week, month, quarter, year]
  trend: true
  keep: [price]
  defaults: true
models:
  - defaults
  - seasonal_naive
  - smoothing
  - linear
  - network
  - knn
  - svr
  - {name: boosted_trees, settings: {n_estimators: 50}}
  - {name: tree, settings: {max_depth: 5, random_state: 42}}
  - {name: sklearn.ensemble.ExtraTreesRegressor, settings: {n_estimators: 200}}
effort: high
reduction: false
holidays: DE
search: always
drift:
  sensitivity: high
  persistence: 3
  share: 0.2
  cooldown: 6
  max_age: 90
  margin: 0.05
study:
  methods: [l1, pfi]
  estimators: [linear, gbt, svr, tree, {name: knn, settings: {n_neighbors: 8}}]
  keep_at_least: sqrt
  step: 2
  test: 24
  validation: 36
  dynamic: false
  compare_with: gbt
alerts:
  - json://127.0.0.1/${PASSWORD}
keep_forecasts_days: 90
dask: local
