from lmlpipe.pipeline.chain_jobs import chain_jobs

if study.config.loglinear.enabled:
    study.scatter("chain", chain_jobs(study.config))

    rule loglinear_plan:
        input:
            panel=own("work/panel.parquet"),
        output:
            plan=own("work/loglinear/plan.json"),
            clusterings=own("work/loglinear/clusterings.json"),
        log:
            own("work/logs/loglinear_plan.log"),
        priority: 1
        conda:
            study.environment
        threads: 1
        resources:
            **study.resources(mem_mb=2000, minutes=120),
        params:
            **study.step(
                "loglinear_plan",
                "loglinear.max_cells",
                "loglinear.method",
                "loglinear.strategy",
                "loglinear.sweeps",
                "seed",
            ),
        shell:
            STEP

    rule loglinear_chain:
        input:
            panel=own("work/panel.parquet"),
            plan=own("work/loglinear/plan.json"),
        output:
            chain=own("work/loglinear/chain.{chain}.json"),
        log:
            own("work/logs/loglinear_chain.{chain}.log"),
        priority: 1
        conda:
            study.environment
        threads: 1
        resources:
            **study.resources(minutes=120),
        params:
            **study.step(
                "loglinear_chain",
                "loglinear.prior_scale",
                "loglinear.zero_fill",
                "loglinear.iterations",
                "seed",
            ),
        shell:
            STEP

    rule loglinear:
        input:
            panel=own("work/panel.parquet"),
            plan=own("work/loglinear/plan.json"),
            description=own("work/panel.json"),
            clusterings=own("work/loglinear/clusterings.json"),
            chains=gather(own("work/loglinear/chain.{chain}.json")),
        output:
            result=own("loglinear/result.json"),
        log:
            own("work/logs/loglinear.log"),
        priority: 1
        conda:
            study.environment
        threads: 1
        resources:
            **study.resources(mem_mb=2000, minutes=60),
        params:
            **study.step("loglinear", "loglinear", "seed"),
        shell:
            STEP
