"""The team model."""
