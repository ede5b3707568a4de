"""Scenarios, and the questions that users ask of them."""
