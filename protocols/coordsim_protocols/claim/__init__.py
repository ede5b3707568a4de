"""Claim policies: who takes which task."""
