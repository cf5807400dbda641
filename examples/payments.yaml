# A payments team's tables as they are, with nothing joined beforehand. `make demo` writes the data.
#
#   ringwatch run -c examples/payments.yaml
workspace: work/payments

transactions:
  path: ../demo/data/payments         # date=D/ folders; late rows are filed under a later day
  id: tx_id
  time: created_at
  source: account
  target: counterparty
  shared_ids: true
  where: NOT is_test                  # test traffic is neither scored nor anyone's neighbour
  derive:
    eur: amount * fx_rate             # several currencies
    foreign: currency != 'EUR'
  amount: eur
  type: channel
  links: [device]
  features: [category, foreign, status]   # the status is known when the nightly run scores the payment
  keep: [reference, currency]         # copied to the export

attributes:                           # each payment sees the record that stood before it
  - path: ../demo/data/customers
    key: account
    valid_from: updated_at
    features: [kyc_tier, daily_limit]
  - path: ../demo/data/customers      # the same table, for whoever is paid
    key: counterparty
    id: account
    valid_from: updated_at
    features: [kyc_tier]

labels:
  path: ../demo/data/chargebacks      # several rows for a payment; each holds from its own time
  column: event
  fraud: [report, chargeback]
  genuine: [reversal]
  known_at: reported_at
  unlisted: genuine
  eligible: status = 'ok'             # a decline stays in the graph, and never counts as genuine
  delay: 10d

max_bad_rows: 20                      # these go to work/payments/rejects/; one more stops the run
history: 30d
split: {train: 50d, validation: 10d, test: 10d}
alerts: {budget: 15}
