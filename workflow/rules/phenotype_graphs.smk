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


rule sets:
    input:
        **ANALYSIS,
        association=own("association.parquet"),
        locations=own("work/tested.npy"),
    output:
        sets=own("sets.tsv"),
        table=own("work/sets.parquet"),
    log:
        own("work/logs/sets.log"),
    localrule: not study.config.union.sets
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(minutes=10 + 10 * len(study.config.union.sets)),
    params:
        **study.step(
            "sets", "union.sets", "uncertainty.resamples", "uncertainty.max_seconds", "seed"
        ),
    shell:
        STEP
