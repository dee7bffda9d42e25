rule null_alleles:
    input:
        **DATASET,
        checks=shared("work/structure/checks.npz"),
    output:
        null_alleles=report(shared("null_alleles.tsv"), category="Results"),
        table=shared("work/null_alleles.parquet"),
    log:
        shared("work/logs/null_alleles.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=2000, minutes=30, minutes_per_gb=1),
    params:
        **study.step("null_alleles", "phenotype.groups", "phenotype.missing"),
    shell:
        STEP


rule graph_snps:
    input:
        **ANALYSIS,
        **({"leads": own("work/leads.parquet")} if study.config.union.flank and HAS_TRAIT else {}),
        **({"epistasis": own("work/epistasis")} if HAS_TRAIT else {}),
        association=TESTED,
        locations=own("work/tested.npy"),
        selected=SELECTED,
        null_alleles=shared("work/null_alleles.parquet"),
    output:
        snps=own("work/graph_snps.parquet"),
        adjustment=own("work/adjustment.npz"),
    log:
        own("work/logs/graph_snps.log"),
    priority: 2
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=2000, minutes=20),
    params:
        **study.step("graph_snps", "union.flank"),
    shell:
        STEP


rule pair_search:
    input:
        **ANALYSIS,
        snps=own("work/graph_snps.parquet"),
        adjustment=own("work/adjustment.npz"),
    output:
        pairs=own("work/pair_search/{shard}.parquet"),
        by_group=own("work/pair_search/{shard}.by_group.parquet"),
    log:
        own("work/logs/pair_search.{shard}.log"),
    priority: 2
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=2000, minutes=60),
    params:
        **study.step(
            "pair_search",
            "union.window",
            "union.flank",
            "union.max_distance",
            shards=study.shards,
            checks=True,
        ),
    shell:
        STEP


rule merge_pairs:
    input:
        adjustment=own("work/adjustment.npz"),
        pairs=gather(own("work/pair_search/{shard}.parquet")),
        by_group=gather(own("work/pair_search/{shard}.by_group.parquet")),
    output:
        pairs=report(own("pairs.tsv"), category="Results"),
        parquet=own("pairs.parquet"),
        beyond_ld=report(own("pairs_beyond_ld.tsv"), category="Results"),
        by_group=own("pairs_by_group.tsv"),
        table=own("work/pairs.parquet"),
        by_group_table=own("work/pairs_by_group.parquet"),
        summary=own("work/pairs.json"),
    log:
        own("work/logs/merge_pairs.log"),
    priority: 1
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(minutes=20),
    params:
        **study.step("merge_pairs", "uncertainty.resamples", "uncertainty.max_pairs", "seed"),
    shell:
        STEP
