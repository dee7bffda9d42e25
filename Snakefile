include: "workflow/Snakefile"


rule default:
    default_target: IS_DEFAULT
    input:
        rules.all.input,
    localrule: True
