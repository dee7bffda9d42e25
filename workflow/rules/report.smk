rule scan_figures:
    input:
        **ANALYSIS,
        association=own("association.parquet"),
        scan=own("work/association.json"),
        selected=own("work/selected.parquet"),
        selection=own("work/selection.json"),
        unadjusted=own("work/unadjusted.npy"),
        structure=shared("work/structure/summary.json"),
        sample_table=shared("work/structure/samples.parquet"),
        relatives=shared("work/structure/relatives.parquet"),
    output:
        manhattan_svg=own("manhattan.svg"),
        manhattan_png=report(own("manhattan.png"), category="Results"),
        qq_svg=own("qq.svg"),
        qq_png=report(own("qq.png"), category="Results"),
        summary=own("work/scan_figures.json"),
    log:
        own("work/logs/scan_figures.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("scan_figures"),
    shell:
        STEP


rule summary_statistics:
    input:
        association=own("association.parquet"),
        locations=own("work/tested.npy"),
    output:
        table=own("summary_statistics.tsv.gz"),
    log:
        own("work/logs/summary_statistics.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(),
    params:
        **study.step("summary_statistics"),
    shell:
        STEP


rule cohort:
    input:
        **ANALYSIS,
        scan=own("work/association.json"),
        signals=own("work/signals"),
        epistasis=own("work/epistasis"),
        pairs=own("work/pairs.parquet"),
    output:
        facts=own("cohort.json"),
        follow_up=own("follow_up.tsv"),
    log:
        own("work/logs/cohort.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step(
            "cohort",
            "selection.model",
            "selection.threshold",
            "selection.correction",
            "selection.genome_assembly",
            "signals.distance",
        ),
    shell:
        STEP


rule report:
    input:
        **{
            name: own(f"{name}/result.json")
            for name in ("bayesnet", "loglinear")
            if study.config.get(name).enabled
        },
        **ANALYSIS,
        scan=own("work/association.json"),
        association=own("association.parquet"),
        structure=shared("work/structure/summary.json"),
        relatives=shared("work/structure/relatives.parquet"),
        relatives_tsv=shared("relatives.tsv"),
        sample_qc_tsv=shared("sample_qc.tsv"),
        manhattan=own("manhattan.svg"),
        qq=own("qq.svg"),
        scan_figures=own("work/scan_figures.json"),
        selection=own("work/selection.json"),
        selected=own("work/selected.parquet"),
        graphs=own("work/phenotype_graphs.parquet"),
        graph_summary=own("work/phenotype_graphs.json"),
        sets=own("work/sets.parquet"),
        sets_tsv=own("sets.tsv"),
        null_alleles=shared("work/null_alleles.parquet"),
        null_alleles_tsv=shared("null_alleles.tsv"),
        graph_snps=own("work/graph_snps.parquet"),
        pairs=own("work/pairs.parquet"),
        by_group=own("work/pairs_by_group.parquet"),
        pair_summary=own("work/pairs.json"),
        differences=own("work/edge_differences.parquet"),
        union=own("union.svg"),
        windows=own("work/windows.parquet"),
        blocks=own("work/blocks_adjusted.parquet"),
        signals=own("work/signals"),
        haplotypes=own("work/haplotypes"),
        epistasis=own("work/epistasis"),
        panel=own("work/panel.json"),
        direct_ties=own("work/direct_ties.parquet"),
        panel_pairs=own("work/panel_pairs.parquet"),
        provenance=own("provenance.json"),
    output:
        report=own("report.html"),
        summary=own("work/summary.json"),
    log:
        own("work/logs/report.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("report"),
    shell:
        STEP


if study.several:

    rule traits:
        input:
            summaries=gather(own("work/summary.json"), traits=True),
            manhattans=gather(own("manhattan.svg"), traits=True),
        output:
            report=shared("report.html"),
            summary=shared("work/summary.json"),
        log:
            shared("work/logs/traits.log"),
        localrule: True
        conda:
            study.environment
        threads: 1
        resources:
            **study.resources(),
        params:
            **study.step(
                "traits", traits={name: it.phenotype.column for name, it in study.traits.items()}
            ),
        shell:
            STEP
