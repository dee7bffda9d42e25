rule snp_qc:
    input:
        **ANALYSIS,
    output:
        snps=report(own("snps.tsv"), category="Results"),
        excluded=own("excluded.tsv"),
        table=TESTED,
        locations=own("work/tested.npy"),
        summary=own("work/snps.json"),
    log:
        own("work/logs/snp_qc.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=2000, minutes=30, minutes_per_gb=1),
    params:
        **study.step(
            "snp_qc",
            "qc.min_call_rate",
            "qc.min_maf",
            "qc.min_info",
            "qc.min_hwe_p",
            "qc.min_missingness_p",
            selects=bool(study.config.selection.snps or study.config.selection.chromosomes),
            checks=True,
        ),
    shell:
        STEP


rule sample_figures:
    input:
        **ANALYSIS,
        structure=shared("work/structure/summary.json"),
        sample_table=shared("work/structure/samples.parquet"),
        relatives=shared("work/structure/relatives.parquet"),
    output:
        summary=own("work/sample_figures.json"),
    log:
        own("work/logs/sample_figures.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("sample_figures"),
    shell:
        STEP


rule graph_report:
    input:
        **ANALYSIS,
        scan=own("work/snps.json"),
        structure=shared("work/structure/summary.json"),
        relatives=shared("work/structure/relatives.parquet"),
        relatives_tsv=shared("relatives.tsv"),
        sample_qc_tsv=shared("sample_qc.tsv"),
        scan_figures=own("work/sample_figures.json"),
        selected=SELECTED,
        sets=own("work/sets.parquet"),
        sets_tsv=own("sets.tsv"),
        null_alleles=shared("work/null_alleles.parquet"),
        null_alleles_tsv=shared("null_alleles.tsv"),
        epistasis=own("work/epistasis"),
        graph_snps=own("work/graph_snps.parquet"),
        pairs=own("work/pairs.parquet"),
        by_group=own("work/pairs_by_group.parquet"),
        pair_summary=own("work/pairs.json"),
        union=own("union.svg"),
        windows=own("work/windows.parquet"),
        blocks=own("work/blocks_adjusted.parquet"),
        provenance=own("provenance.json"),
    output:
        report=own("report.html"),
        summary=own("work/summary.json"),
    log:
        own("work/logs/graph_report.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=2000),
    params:
        **study.step("graph_report"),
    shell:
        STEP
