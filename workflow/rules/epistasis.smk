WITH_A_TRAIT = {
    "null_model": own("work/null_model.npz"),
    "association": own("association.parquet"),
    "locations": own("work/tested.npy"),
    "leads": own("work/leads.parquet"),
}
WITH_NO_TRAIT = {"snps": own("work/graph_snps.parquet"), "adjustment": own("work/adjustment.npz")}
SEARCH = ANALYSIS | (WITH_A_TRAIT if HAS_TRAIT else WITH_NO_TRAIT)
SEARCH_SETTINGS = ("interactions.pairs", "interactions.max_signals")
ALL_PAIRS = study.config.interactions.pairs == "all"
SCREEN_SHARDS = study.scatter(
    "screen_shard", study.config.shards or study.sizing.screen_shards(ALL_PAIRS)
)


rule pair_screen:
    input:
        **SEARCH,
    output:
        survivors=own("work/pair_screen/{screen_shard}.npy"),
    log:
        own("work/logs/pair_screen.{screen_shard}.log"),
    priority: 2
    conda:
        study.environment
    threads: 8 if ALL_PAIRS else study.threads(4)
    resources:
        **study.sizing.screen_resources(ALL_PAIRS, SCREEN_SHARDS, HAS_TRAIT),
    params:
        **study.step("pair_screen", *SEARCH_SETTINGS, checks=True, shards=SCREEN_SHARDS),
    shell:
        STEP


rule epistasis:
    input:
        **SEARCH,
        survivors=gather(own("work/pair_screen/{screen_shard}.npy")),
    output:
        pairs=report(own("epistasis.tsv"), category="Results"),
        cells=own("epistasis_cells.tsv"),
        folder=directory(own("work/epistasis")),
    log:
        own("work/logs/epistasis.log"),
    priority: 2
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=60),
    params:
        **study.step("epistasis", *SEARCH_SETTINGS),
    shell:
        STEP
