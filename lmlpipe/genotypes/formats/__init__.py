"""A reader for each format of genotype file."""
