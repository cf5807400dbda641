"""Pages that open offline: one for each model and one for each night."""
