# The variables of the Bayesian network and of the log-linear models.
rule panel:
    input:
        **ANALYSIS,
        association=own("association.parquet"),
        locations=own("work/tested.npy"),
        selected=own("work/selected.parquet"),
    output:
        panel=own("work/panel.parquet"),
        description=own("work/panel.json"),
    log:
        own("work/logs/panel.log"),
    priority: 2
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("panel", "panel", checks=True),
    shell:
        STEP


rule panel_pairs:
    input:
        panel=own("work/panel.parquet"),
        description=own("work/panel.json"),
    output:
        pairs=own("panel_pairs.tsv"),
        table=own("work/panel_pairs.parquet"),
    log:
        own("work/logs/panel_pairs.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("panel_pairs"),
    shell:
        STEP
