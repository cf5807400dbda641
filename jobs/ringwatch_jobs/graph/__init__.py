"""From transactions to nodes with point-in-time features and typed neighbours, cut into shards."""
