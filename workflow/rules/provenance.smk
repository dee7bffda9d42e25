from lmlpipe.pipeline.fingerprint import versions


rule provenance:
    input:
        # By then each file has its digest.
        **ANALYSIS,
        files=study.files_of("provenance"),
    output:
        provenance=own("provenance.json"),
    log:
        own("work/logs/provenance.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        **study.resources(mem_mb=200),
    params:
        **study.step(
            "provenance",
            reads=lambda _: study.input_files(),
            config=study.config_of,
            versions=versions(),
        ),
    shell:
        STEP
