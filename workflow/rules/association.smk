from lmlpipe.association.thresholds import refit_settings

SNP_FILTERS = (
    "qc.min_call_rate",
    "qc.min_maf",
    "qc.min_info",
    "qc.min_hwe_p",
    "qc.min_missingness_p",
)


rule null_model:
    input:
        **ANALYSIS,
    output:
        null_model=own("work/null_model.npz"),
        unadjusted=own("work/unadjusted.npy"),
        heritability=own("heritability.tsv"),
    log:
        own("work/logs/null_model.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=4000, minutes=120),
    params:
        **study.step("null_model", "structure.adjust", "phenotype.transform", checks=True),
    shell:
        STEP


rule scan:
    input:
        **ANALYSIS,
        null_model=own("work/null_model.npz"),
    output:
        records=own("work/scan/{scan_shard}.records"),
        summary=own("work/scan/{scan_shard}.json"),
    log:
        own("work/logs/scan.{scan_shard}.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=2000, minutes=30, minutes_per_gb=60, shards=study.scan_shards),
    params:
        **study.step(
            "scan",
            *SNP_FILTERS,
            "selection.exact",
            checks=True,
            shards=study.scan_shards,
        ),
    shell:
        STEP


rule merge_scan:
    input:
        **ANALYSIS,
        files=study.files_of("merge_scan"),
        null_model=own("work/null_model.npz"),
        unadjusted=own("work/unadjusted.npy"),
        records=gather(own("work/scan/{scan_shard}.records")),
        summaries=gather(own("work/scan/{scan_shard}.json")),
    output:
        association=own("association.parquet"),
        excluded=own("excluded.tsv"),
        locations=own("work/tested.npy"),
        removed=own("work/removed.parquet"),
        summary=own("work/association.json"),
    log:
        own("work/logs/merge_scan.log"),
    conda:
        study.environment
    threads: 8 if study.config.phenotype.covariates or refit_settings(study.config) else 1
    resources:
        **study.resources(minutes=60, minutes_per_gb=0.5 if refit_settings(study.config) else 0),
    params:
        **study.step(
            "merge_scan",
            "selection.model",
            "selection.exact",
            *SNP_FILTERS,
            refit_settings,
            refits=lambda it: refit_settings(study.config_of(it)),
        ),
    shell:
        STEP


rule select_snps:
    input:
        **ANALYSIS,
        files=study.files_of("select_snps"),
        association=own("association.parquet"),
        locations=own("work/tested.npy"),
        removed=own("work/removed.parquet"),
        null_alleles=shared("work/null_alleles.parquet"),
    output:
        selected=report(own("selected.tsv"), category="Results"),
        clumps=own("clumps.tsv"),
        withheld=own("withheld.tsv"),
        table=own("work/selected.parquet"),
        summary=own("work/selection.json"),
    log:
        own("work/logs/select_snps.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step(
            "select_snps",
            "selection.model",
            "selection.threshold",
            "selection.correction",
            "selection.chromosomes",
            "selection.snps",
            "selection.clump_r2",
            "selection.clump_distance",
            checks=True,
        ),
    shell:
        STEP


if study.config.selection.gwas_ssf:

    rule gwas_ssf:
        input:
            **ANALYSIS,
            association=own("association.parquet"),
        output:
            data=own("gwas_ssf.tsv"),
            metadata=own("gwas_ssf.tsv-meta.yaml"),
        log:
            own("work/logs/gwas_ssf.log"),
        conda:
            study.environment
        threads: 1
        resources:
            **study.resources(),
        params:
            **study.step("gwas_ssf", "selection.genome_assembly", checks=True),
        shell:
            STEP
