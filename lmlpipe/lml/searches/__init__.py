"""Searches over expanded graphs."""
