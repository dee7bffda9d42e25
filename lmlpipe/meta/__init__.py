"""Several finished studies as one: meta-analysis and replication, from their result tables."""
