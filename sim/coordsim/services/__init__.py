"""The shared state of a team."""
