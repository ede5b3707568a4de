"""Audits of real coordination logs."""
