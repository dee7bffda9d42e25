# What would be one shard is left to the rule `structure`, which spares a small study two jobs.
WANTED_SHARDS = study.config.shards or study.sizing.shards(1)
STRUCTURE_SHARDS = study.scatter("structure_shard", WANTED_SHARDS if WANTED_SHARDS > 1 else 0)
MARKERS = shared("work/structure/markers.{structure_shard}.npz")
RELATED_PAIRS = shared("work/structure/pairs.{structure_shard}.npz")


rule markers:
    input:
        **DATASET,
    output:
        markers=MARKERS,
    log:
        shared("work/logs/markers.{structure_shard}.log"),
    conda:
        study.environment
    threads: study.threads(4)
    resources:
        **study.resources(),
    params:
        **study.step("markers", shards=STRUCTURE_SHARDS),
    shell:
        STEP


rule kinship:
    input:
        **DATASET,
        markers=gather(MARKERS),
    output:
        pairs=RELATED_PAIRS,
    log:
        shared("work/logs/kinship.{structure_shard}.log"),
    conda:
        study.environment
    threads: study.threads(8)
    resources:
        **study.resources(mem_mb=2000, minutes=30),
    params:
        **study.step("kinship", "qc.min_sample_call_rate", shards=STRUCTURE_SHARDS),
    shell:
        STEP


rule structure:
    input:
        **DATASET,
        markers=gather(MARKERS),
        pairs=gather(RELATED_PAIRS),
    output:
        checks=shared("work/structure/checks.npz"),
        summary=shared("work/structure/summary.json"),
        sample_qc=shared("sample_qc.tsv"),
        relatives=shared("relatives.tsv"),
        sample_qc_parquet=shared("work/structure/samples.parquet"),
        relatives_parquet=shared("work/structure/relatives.parquet"),
    log:
        shared("work/logs/structure.log"),
    conda:
        study.environment
    threads: study.threads(8)
    resources:
        **study.resources(mem_mb=2000, minutes=30),
    params:
        **study.step(
            "structure",
            "structure.pcs",
            "qc.min_sample_call_rate",
            "qc.drop_outliers",
            "qc.drop_wrong_sex",
            "qc.drop_duplicates",
        ),
    shell:
        STEP


rule analysis:
    input:
        **DATASET,
        checks=shared("work/structure/checks.npz"),
        files=study.files_of("analysis"),
    output:
        analysis=ANALYSIS["analysis"],
    log:
        own("work/logs/analysis.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(),
    params:
        **study.step("analysis", "phenotype", one_of_several=study.several),
    shell:
        STEP
