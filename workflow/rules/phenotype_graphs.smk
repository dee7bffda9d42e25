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


rule graph_differences:
    input:
        **ANALYSIS,
        null_model=own("work/null_model.npz"),
        snps=own("work/graph_snps.parquet"),
        adjustment=own("work/adjustment.npz"),
        pairs=gather(own("work/pair_search/{shard}.parquet")),
    output:
        differences=report(own("edge_differences.tsv"), category="Results"),
        table=own("work/edge_differences.parquet"),
    log:
        own("work/logs/graph_differences.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=30),
    params:
        **study.step("graph_differences"),
    shell:
        STEP
