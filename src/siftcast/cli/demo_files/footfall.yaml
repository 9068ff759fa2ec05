# People who walked past six counters in central Auckland each day. The job names the region, and no date.
name: footfall
source:
  path: footfall.csv
columns:
  id: site
  static: street
  time: date
  target: people
horizon: 14
holidays: NZ-AUK
