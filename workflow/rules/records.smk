# A file that vanishes with Snakemake's records of the settings, so that all runs again.
rule records:
    output:
        study.records,
    log:
        shared("work/logs/records.log"),
    localrule: True
    conda:
        study.environment
    threads: 1
    resources:
        mem_mb=10,
        runtime=1,
    shell:
        "touch {output:q} 2> {log:q}"
