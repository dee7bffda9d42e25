"""Run the steps after the selection in this process."""

from lmlpipe.pipeline.steps import (
    fit_blocks,
    fit_windows,
    graph_differences,
    graph_snps,
    merge_pairs,
    merge_windows,
    null_alleles,
    pair_search,
    union_graph,
)

TABLES = ("pairs.tsv", "pairs_by_group.tsv", "union.tsv", "blocks.tsv", "blocks_adjusted.tsv")
FILES = {
    "selected": "work/selected.parquet",
    "association": "association.parquet",
    "locations": "work/tested.npy",
    "null_model": "work/null_model.npz",
    "null_alleles": "work/null_alleles.parquet",
    "leads": "work/leads.parquet",
    "snps": "work/graph_snps.parquet",
    "adjustment": "work/adjustment.npz",
}


def run_graph_snps(results):
    files = {key: results.outdir / name for key, name in FILES.items()}
    found = {"table": files["null_alleles"], "null_alleles": results.outdir / "null_alleles.tsv"}
    results.run(null_alleles, {"checks": results.outdir / "work/structure/checks.npz"}, found)
    results.run(graph_snps, files, files)
    return files


def run_differences(results):
    """After `run_pair_steps`."""
    out = results.outdir
    inputs = {key: out / name for key, name in FILES.items()} | {"pairs": out / "p"}
    results.run(graph_differences, inputs, {"differences": out / "d.tsv", "table": out / "d"})
    return results.table("d.tsv")


def run_pair_steps(results, shards=2, threads=1, only_pairs=False, figures=True):
    out = results.outdir

    def run(step, inputs, shard=0, **outputs):
        inputs = {key: [name] for key, name in FILES.items()} | inputs
        inputs = {key: [out / name for name in names] for key, names in inputs.items()}
        outputs = {key: out / name for key, name in outputs.items()}
        results.run(step, inputs, outputs, threads=threads, values={"shards": shards}, shard=shard)

    run_graph_snps(results)
    parts = {key: [f"{key}{shard}" for shard in range(shards)] for key in ("pairs", "by_group")}
    for shard in range(shards):
        run(pair_search, {}, shard, **{key: names[shard] for key, names in parts.items()})
    merged = {"table": "p", "by_group_table": "g", "summary": "work/pairs.json"}
    merged |= {"parquet": "pairs.parquet", "beyond_ld": "pairs_beyond_ld.tsv"}
    run(merge_pairs, parts, pairs="pairs.tsv", by_group="pairs_by_group.tsv", **merged)
    if only_pairs:
        return results
    fits = [f"windows{shard}" for shard in range(shards)]
    for shard in range(shards):
        run(fit_windows, parts, shard, fits=fits[shard])
    run(merge_windows, parts | {"fits": fits}, fits="union.tsv", table="w")
    run(
        fit_blocks,
        parts,
        fits="blocks.tsv",
        table="b",
        adjusted_fits="blocks_adjusted.tsv",
        adjusted_table="a",
    )
    if figures:
        drawings = {kind: f"union.{kind}" for kind in ("graphml", "svg", "png")}
        run(
            union_graph,
            {"pairs": ["p"], "by_group": ["g"]},
            adjusted="union_adjusted.graphml",
            **drawings,
        )
    return results
