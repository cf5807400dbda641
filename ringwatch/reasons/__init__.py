"""The evidence behind a score, in plain words."""
