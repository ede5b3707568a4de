"""Comparing variants of a scenario over seeds."""
