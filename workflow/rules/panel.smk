# The variables of the Bayesian network and of the log-linear models.
rule panel:
    input:
        **SCANNED,
        leads=own("work/leads.parquet"),
    output:
        panel=own("work/panel.parquet"),
        description=own("work/panel.json"),
        pairs=own("panel_pairs.tsv"),
        pairs_table=own("work/panel_pairs.parquet"),
        ties=own("direct_ties.tsv"),
        ties_table=own("work/direct_ties.parquet"),
    log:
        own("work/logs/panel.log"),
    priority: 2
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=60),
    params:
        **study.step("panel", "panel", "phenotype.missing", checks=True, listed=LISTED),
    shell:
        STEP
