"""Figures. Each takes and returns a matplotlib Axes."""
