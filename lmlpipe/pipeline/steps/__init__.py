"""A module for each rule. Its `run(job)` reads files, calls the package and writes files."""
