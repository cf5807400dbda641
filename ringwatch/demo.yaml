# The configuration of `ringwatch demo`. Relative paths start at this file.
workspace: work
transactions:
  path: data/payments
  id: tx_id
  time: created_at
  source: account
  target: counterparty
  shared_ids: true      # transfers go to accounts, so both columns name the same kind of party
  amount: amount
  type: channel
  links: [device]
  features: [category]
labels:
  path: data/chargebacks
  known_at: reported_at
  unlisted: genuine     # no chargeback within `delay` means genuine, until one arrives
  delay: 10d
history: 30d
split: {train: 50d, validation: 10d, test: 10d}
alerts: {budget: 15}
