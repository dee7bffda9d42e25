"""Ancestry and relatives: markers, kinship, principal components and the mixed model."""
