"""Genotypes as text. A table has one layout and one coding, each decided from all of it."""
