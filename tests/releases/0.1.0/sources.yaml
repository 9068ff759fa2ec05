name: demand
horizon: 12
source:
  path: sales/*.xlsx
  format: xlsx
  encoding: cp1251
  sheet: Sales
  header: true
  wide: false
  date_format: day-first
  decimal: ","
  missing: [-200, closed]
future:
  database: sqlite:///plans.db
  query: select * from prices
