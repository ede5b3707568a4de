"""Searching policies and their settings for the best protocol that keeps its promises."""
