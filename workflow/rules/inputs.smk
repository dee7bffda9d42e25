from lmlpipe.genotypes.formats.files import format_of
from lmlpipe.pipeline import table_columns

USED_COLUMNS = table_columns.used_columns(study.traits)


rule ingest:
    input:
        files=study.files_of("ingest"),
    output:
        stores=directory(shared("work/genotypes/{batch}")),
    log:
        shared("work/logs/ingest.{batch}.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.sizing.ingest_resources(study.batch),
    params:
        **study.step(
            "ingest",
            "genotypes.dosages",
            "genotypes.hard_call_certainty",
            reads=lambda it: [file for at in study.batch(it) for file in study.genotype_files[at]],
            parts=study.batch,
            formats=lambda it: [format_of(study.genotype_files[at][0]) for at in study.batch(it)],
        ),
    shell:
        STEP


rule samples:
    input:
        stores=gather(shared("work/genotypes/{batch}")),
        files=study.files_of("samples"),
    output:
        samples=directory(DATASET["samples"]),
    log:
        shared("work/logs/samples.log"),
    conda:
        study.environment
    threads: 1
    resources:
        **study.sizing.joining_resources(),
    params:
        **study.step(
            "samples",
            "phenotype.path",
            "phenotype.covariates_path",
            "phenotype.id",
            "phenotype.sex",
            "genotypes.map",
            "genotypes.layout",
            "genotypes.coding",
            "genotypes.dosages",
            "genotypes.hard_call_certainty",
            "genotypes.keep_filtered",
            "genotypes.min_imputation_quality",
            "genotypes.autosomes",
            "qc.keep_samples",
            "qc.drop_samples",
            "qc.keep_snps",
            "qc.drop_snps",
            "qc.regions",
            unwatched={"used": USED_COLUMNS},
            stale=lambda: table_columns.have_changed(study.folder.path / "work", USED_COLUMNS),
        ),
    shell:
        STEP
