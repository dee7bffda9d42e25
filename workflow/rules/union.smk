# The joint fits read the shards, so they do not wait for the pairs' bootstrap or rerun with it.
JOINT_INPUTS = {
    **ANALYSIS,
    "snps": own("work/graph_snps.parquet"),
    "adjustment": own("work/adjustment.npz"),
    "pairs": gather(own("work/pair_search/{shard}.parquet")),
}
FIT_MINUTES = study.config.union.max_fit_seconds // 10


rule union_graph:
    input:
        **ANALYSIS,
        snps=own("work/graph_snps.parquet"),
        pairs=own("work/pairs.parquet"),
        by_group=own("work/pairs_by_group.parquet"),
    output:
        graphml=own("union.graphml"),
        adjusted=own("union_adjusted.graphml"),
        svg=own("union.svg"),
        png=report(own("union.png"), category="Results"),
    log:
        own("work/logs/union_graph.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000),
    params:
        **study.step("union_graph"),
    shell:
        STEP


rule fit_windows:
    input:
        **JOINT_INPUTS,
    output:
        fits=own("work/fit_windows/{shard}.parquet"),
    log:
        own("work/logs/fit_windows.{shard}.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=30 + FIT_MINUTES),
    params:
        **study.step("fit_windows", "union.window", "union.max_fit_seconds", shards=study.shards),
    shell:
        STEP


rule merge_windows:
    input:
        fits=gather(own("work/fit_windows/{shard}.parquet")),
    output:
        fits=report(own("union.tsv"), category="Results"),
        table=own("work/windows.parquet"),
    log:
        own("work/logs/merge_windows.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("merge_windows"),
    shell:
        STEP


rule fit_blocks:
    input:
        **JOINT_INPUTS,
    output:
        fits=report(own("blocks.tsv"), category="Results"),
        table=own("work/blocks.parquet"),
        adjusted_fits=report(own("blocks_adjusted.tsv"), category="Results"),
        adjusted_table=own("work/blocks_adjusted.parquet"),
    log:
        own("work/logs/fit_blocks.log"),
    # On a first run it compiles the fitter for the others.
    priority: 2
    conda:
        study.environment
    threads: study.threads(2)
    resources:
        **study.resources(mem_mb=2000, minutes=30 + 2 * FIT_MINUTES),
    params:
        **study.step("fit_blocks", "union.max_fit_seconds"),
    shell:
        STEP


rule sets:
    input:
        **ANALYSIS,
        association=TESTED,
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
