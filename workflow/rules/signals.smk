# The inputs behind `scanned_of` and `listed_rows`.
SCANNED = ANALYSIS | {
    "null_model": own("work/null_model.npz"),
    "association": own("association.parquet"),
    "locations": own("work/tested.npy"),
    "selected": own("work/selected.parquet"),
}
LISTED = bool(study.config.selection.snps)
GENES = {"genes": shared("work/genes.parquet")} if study.config.annotation.genes else {}


if GENES:

    rule genes:
        input:
            **DATASET,
            files=study.files_of("genes"),
        output:
            **GENES,
        log:
            shared("work/logs/genes.log"),
        # A file that cannot be used is refused before the scan.
        priority: 3
        localrule: True
        conda:
            study.environment
        threads: 1
        resources:
            **study.resources(),
        params:
            **study.step("genes", "annotation.genes"),
        shell:
            STEP


rule signals:
    input:
        **SCANNED,
        removed=own("work/removed.parquet"),
    output:
        leads=own("work/leads.parquet"),
        loci=own("work/loci.parquet"),
        locus_snps=own("work/locus_snps.parquet"),
        summary=own("work/signal_search.json"),
    log:
        own("work/logs/signals.log"),
    priority: 2
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=120),
    params:
        **study.step(
            "signals",
            "signals",
            "selection.model",
            "selection.threshold",
            "selection.correction",
            listed=LISTED,
        ),
    shell:
        STEP


rule signal_tables:
    input:
        **SCANNED,
        **GENES,
        files=study.files_of("signal_tables"),
        leads=own("work/leads.parquet"),
        loci=own("work/loci.parquet"),
        locus_snps=own("work/locus_snps.parquet"),
        search=own("work/signal_search.json"),
    output:
        signals=report(own("signals.tsv"), category="Results"),
        loci=own("loci.tsv"),
        credible_sets=own("credible_sets.tsv"),
        genetic_models=own("genetic_models.tsv"),
        interactions=own("interactions.tsv"),
        group_effects=own("group_effects.tsv"),
        joint_effects=own("joint_effects.tsv"),
        folder=directory(own("work/signals")),
    log:
        own("work/logs/signal_tables.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=120),
    params:
        **study.step(
            "signal_tables",
            "interactions.with",
            "interactions.model",
            "interactions.max_signals",
            "phenotype.missing",
            "selection.model",
            "selection.snps",
            checks=True,
            listed=LISTED,
        ),
    shell:
        STEP


rule haplotypes:
    input:
        **SCANNED,
        leads=own("work/leads.parquet"),
        loci=own("work/loci.parquet"),
    output:
        haplotypes=own("haplotypes.tsv"),
        haplotype_windows=own("haplotype_windows.tsv"),
        signal_haplotypes=own("signal_haplotypes.tsv"),
        folder=directory(own("work/haplotypes")),
    log:
        own("work/logs/haplotypes.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000, minutes=120),
    params:
        **study.step("haplotypes", "haplotypes", "signals.distance", checks=True),
    shell:
        STEP
