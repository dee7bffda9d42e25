# Plain `snakemake` in a clone then behaves as `lmlpipe run` does.
logger: [lmlpipe]
scheduler: greedy
