"""Handoff policies: how responsibility moves."""
