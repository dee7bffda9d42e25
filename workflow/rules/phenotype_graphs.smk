rule phenotype_graphs:
    input:
        **ANALYSIS,
        selected=own("work/selected.parquet"),
        adjustment=own("work/adjustment.npz"),
        null_model=own("work/null_model.npz"),
    output:
        graphs=own("phenotype_graphs.tsv"),
        table=own("work/phenotype_graphs.parquet"),
        summary=own("work/phenotype_graphs.json"),
    log:
        own("work/logs/phenotype_graphs.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(minutes=30),
    params:
        **study.step("phenotype_graphs"),
    shell:
        STEP
