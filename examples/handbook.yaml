# The simulated card payments of the Fraud Detection Handbook (Le Borgne et al., 2022), as one Parquet
# file. docs/benchmarks.md says where to get them and how this configuration is scored.
#
#   ringwatch train -c examples/handbook.yaml --as-of 2018-08-08
#   ringwatch score -c examples/handbook.yaml --date 2018-08-08 --to 2018-08-14
workspace: work/handbook
transactions:
  path: ../../shared/data/handbook/transactions.parquet
  id: TRANSACTION_ID
  time: TX_DATETIME
  source: CUSTOMER_ID
  target: TERMINAL_ID
  amount: TX_AMOUNT
labels:
  column: TX_FRAUD
  delay: 7d
history: 37d
split: {train: 49d, validation: 7d, test: 0d}
augment: {use: auto}
alerts: {budget: 100}
