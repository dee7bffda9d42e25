if study.config.bayesnet.enabled:

    rule bayesnet:
        input:
            panel=own("work/panel.parquet"),
            description=own("work/panel.json"),
        output:
            result=own("bayesnet/result.json"),
        log:
            own("work/logs/bayesnet.log"),
        priority: 1
        conda:
            study.environment
        threads: study.threads(2)
        resources:
            **study.resources(mem_mb=2000, minutes=60),
        params:
            **study.step("bayesnet", "bayesnet", "seed"),
        shell:
            STEP
