from lmlpipe.genotypes.formats.files import variant_memory_mb


rule ingest:
    input:
        # Everything runs again once Snakemake's records of the settings are gone.
        records=".snakemake/lmlpipe",
    output:
        store=directory("work/genotypes/{part}"),
    log:
        "work/logs/ingest.{part}.log",
    threads: 1
    resources:
        **study.resources(
            mem_mb=1000 + max(variant_memory_mb([files]) for files in study.genotype_files),
            minutes_per_gb=30,
        ),
    params:
        **study.step(
            "ingest",
            "genotypes.hard_call_certainty",
            reads=lambda wildcards: study.genotype_files[int(wildcards.part)],
            path=lambda wildcards: study.genotype_files[int(wildcards.part)][0],
        ),
    shell:
        STEP


rule cohort:
    input:
        stores=expand("work/genotypes/{part}", part=study.parts),
    output:
        cohort=directory("work/cohort"),
    log:
        "work/logs/cohort.log",
    threads: study.threads(4)
    resources:
        **study.resources(mem_mb=1000 + variant_memory_mb(study.genotype_files)),
    params:
        **study.step(
            "cohort",
            "phenotype",
            "genotypes.map",
            "genotypes.autosomes",
            "qc.min_sample_call_rate",
            "qc.keep_samples",
            "qc.drop_samples",
            "qc.keep_snps",
            "qc.drop_snps",
            "qc.regions",
        ),
    shell:
        STEP
