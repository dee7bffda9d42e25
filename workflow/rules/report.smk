from lmlpipe.pipeline.provenance import versions


rule checksums:
    input:
        records=".snakemake/lmlpipe",
    output:
        checksums="work/checksums.json",
    log:
        "work/logs/checksums.log",
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=200),
    params:
        **study.step("checksums", reads=lambda _: study.input_files, paths=study.input_files),
    shell:
        STEP


rule provenance:
    input:
        checksums="work/checksums.json",
    output:
        provenance="provenance.json",
    log:
        "work/logs/provenance.log",
    localrule: True
    threads: 1
    resources:
        **study.resources(mem_mb=200),
    params:
        **study.step("provenance", config=study.config, versions=versions()),
    shell:
        STEP


rule scan_figures:
    input:
        cohort="work/cohort",
        association="association.parquet",
        scan="work/association.json",
        selected="work/selected.parquet",
        selection="work/selection.json",
    output:
        manhattan_svg="manhattan.svg",
        manhattan_png="manhattan.png",
        qq_svg="qq.svg",
        qq_png="qq.png",
        summary="work/scan_figures.json",
    log:
        "work/logs/scan_figures.log",
    localrule: True
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("scan_figures"),
    shell:
        STEP


rule report:
    input:
        **{name: name for name in ("bayesnet", "loglinear") if study.config[name]["enabled"]},
        cohort="work/cohort",
        scan="work/association.json",
        manhattan="manhattan.svg",
        qq="qq.svg",
        scan_figures="work/scan_figures.json",
        selection="work/selection.json",
        selected="work/selected.parquet",
        graphs="work/phenotype_graphs.parquet",
        graph_summary="work/phenotype_graphs.json",
        sets="work/sets.parquet",
        set_figures=rules.sets.output.figures,
        pairs="work/pairs.parquet",
        by_group="work/pairs_by_group.parquet",
        pair_summary="work/pairs.json",
        union="union.svg",
        windows="work/windows.parquet",
        blocks="work/blocks.parquet",
        panel="work/panel.json",
        panel_pairs="work/panel_pairs.parquet",
        provenance="provenance.json",
    output:
        report="report.html",
        summary="work/summary.txt",
    log:
        "work/logs/report.log",
    localrule: True
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("report"),
    shell:
        STEP
