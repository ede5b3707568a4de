"""Drivers make every decision of a run: who moves, what a choice gives and which fault strikes."""
