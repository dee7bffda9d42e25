"""All 16 expanded graphs of many 3x3 tables at once."""
