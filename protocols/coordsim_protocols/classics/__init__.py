"""Textbook protocols with published state counts."""
