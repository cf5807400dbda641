# The configuration of `ringwatch demo`. Relative paths start at this file.
workspace: work
transactions:
  path: data/payments
  id: tx_id
  time: created_at
  source: account
  target: counterparty
  shared_ids: true      # transfers go to accounts, so both columns name the same kind of party
  where: NOT is_test
  derive: {eur: amount * fx_rate}
  amount: eur
  type: channel
  links: [device]
  features: [category, status]
  keep: [reference]
attributes:
  - {path: data/customers, key: account, valid_from: updated_at, features: [kyc_tier]}
labels:
  path: data/chargebacks
  column: event
  fraud: [report, chargeback]
  genuine: [reversal]
  known_at: reported_at
  unlisted: genuine     # no chargeback within `delay` means genuine, until one arrives
  eligible: status = 'ok'
  delay: 10d
history: 30d
split: {train: 50d, validation: 10d, test: 10d}
detector: {epochs: 20}  # keeps the demo short; without it, training stops by itself
alerts: {budget: 15}
nightly:
  marker: data/payments/date={day}/_SUCCESS   # the DAG waits for this file
