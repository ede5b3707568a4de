"""Protocols that model real systems."""
