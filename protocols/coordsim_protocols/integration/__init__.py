"""Integration policies: how work reaches main."""
