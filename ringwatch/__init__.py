"""Graph fraud detection as a nightly batch pipeline."""
