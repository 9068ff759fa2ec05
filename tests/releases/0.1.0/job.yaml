name: shops
source: sales.csv
columns:
  id: shop
  time: date
  target: units
  known: [price, display]
  past: [visitors]
horizon: 7
holidays: DE
min: 0
