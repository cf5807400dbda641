"""Accounts and ready-made graphs: nodes that are scored in snapshots, with labels of their own."""
