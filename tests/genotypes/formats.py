"""Write a Study in each format, with other people's code where there is some.

Each writer returns the config's genotypes section.
"""

import gzip
import subprocess

import bed_reader
import numpy as np
import pandas as pd
import pytest

from tests.genotypes.studies import write, write_vcf
from tests.support import program

IUPAC = {"AG": "R", "CT": "Y", "CG": "S", "AT": "W", "GT": "K", "AC": "M"}


def run(name, *arguments):
    subprocess.run([program(name), *map(str, arguments)], check=True, capture_output=True)


def bed(study, folder):
    properties = {
        "iid": study.ids,
        "sid": study.snps.snp,
        "chromosome": study.snps.chromosome,
        "bp_position": study.snps.position,
        "allele_1": study.snps.alt,
        "allele_2": study.snps.ref,
    }
    values = np.where(study.copies < 0, np.nan, study.copies).T
    bed_reader.to_bed(folder / "study.bed", np.ascontiguousarray(values), properties, num_threads=1)
    return {"path": folder / "study.bed"}


def vcf(study, folder, name="study.vcf", field="GT", calls=("0/0", "1|0", "1/1", "./.")):
    records = [
        f"chr{snp.chromosome} {snp.position} {snp.snp} {snp.ref} {snp.alt} {field} "
        + " ".join(np.array(calls)[copies])
        for snp, copies in zip(study.snps.itertuples(), study.copies, strict=True)
    ]
    path = write_vcf(folder / name, " ".join(study.ids), *records)
    declared = '##contig=<ID=chr2>\n##contig=<ID=chr10>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'  # noqa: E501
    path.write_text(path.read_text().replace("#CHROM", declared + "#CHROM"))
    return {"path": path}


def vcf_gzip(study, folder):
    (folder / "study.vcf.gz").write_bytes(gzip.compress(vcf(study, folder)["path"].read_bytes()))
    return {"path": folder / "study.vcf.gz"}


def vcf_bgzip(study, folder):
    run("bcftools", "view", vcf(study, folder)["path"], "-Oz", "-o", folder / "study.vcf.gz")
    return {"path": folder / "study.vcf.gz"}


def bcf(study, folder):
    run("bcftools", "view", vcf(study, folder)["path"], "-Ob", "-o", folder / "study.bcf")
    return {"path": folder / "study.bcf"}


def vcf_dosages(study, folder):
    return vcf(study, folder, field="DS", calls=("0.1", "0.65", "1.9", "."))


def vcf_probabilities(study, folder):
    return vcf(study, folder, field="GP", calls=("0.9,0.1,0", "0,1,0", "0,0.02,0.98", "."))


def vcf_per_chromosome(study, folder):
    for seed, chromosome in enumerate(("2", "10")):
        vcf(study.on(chromosome).scrambled(seed), folder, f"chr{chromosome}.vcf")
    return {"path": folder / "chr*.vcf"}


def bed_and_vcf(study, folder):
    parts = [bed(study.on("10"), folder), vcf(study.on("2").scrambled(5), folder)]
    return {"path": [part["path"] for part in parts]}


def pgen(study, folder):
    pgenlib = pytest.importorskip("pgenlib")
    path = folder / "study.pgen"
    with pgenlib.PgenWriter(bytes(path), len(study.ids), len(study.snps), False) as writer:
        for copies in study.copies:
            writer.append_biallelic(np.where(copies < 0, -9, copies).astype(np.int8))
    write(folder / "study.psam", "#IID", *study.ids)
    sites = [
        f"{s.chromosome} {s.position} {s.snp} {s.ref} {s.alt}" for s in study.snps.itertuples()
    ]
    write(folder / "study.pvar", "#CHROM POS ID REF ALT", *sites)
    return {"path": path}


def bgen(study, folder, phased=False):
    package = pytest.importorskip("bgen")
    haplotypes = [[1, 0, 1, 0], [0, 1, 1, 0], [0, 1, 0, 1], [np.nan] * 4]
    values = np.array(haplotypes if phased else [*np.eye(3), [np.nan] * 3])
    path = folder / "study.bgen"
    with package.BgenWriter(path, len(study.ids), study.ids.tolist()) as writer:
        for snp, copies in zip(study.snps.itertuples(), study.copies, strict=True):
            site = (snp.snp, snp.snp, snp.chromosome.zfill(2), snp.position, [snp.ref, snp.alt])
            writer.add_variant(*site, values[copies], phased=phased)
    return {"path": path}


def bgen_phased(study, folder):
    return bgen(study, folder, phased=True)


def ped(study, folder, between=" "):
    cells = study.cells(lambda a, b, _: a + between + b, f"0{between}0")
    rows = [f"f {name} 0 0 0 -9 {' '.join(row)}" for name, row in cells.iterrows()]
    sites = [f"{s.chromosome} {s.snp} 0 {s.position}" for s in study.snps.itertuples()]
    write(folder / "study.map", *sites)
    return {"path": write(folder / "study.ped", *rows)}


def ped_compound(study, folder):
    return ped(study, folder, between="")


def hapmap(study, folder, spell=lambda a, b, _: a + b, missing="NN", name="study.hmp.txt"):
    cells = study.cells(spell, missing)
    header = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
    rows = [
        f"{s.snp} {s.ref}/{s.alt} {s.chromosome} {s.position} + {'NA ' * 6}{' '.join(cells[s.snp])}"
        for s in study.snps.itertuples()
    ]
    return {"path": write(folder / name, f"{header} {' '.join(study.ids)}", *rows)}


def hapmap_iupac(study, folder):
    def spell(first, second, _):
        return IUPAC.get("".join(sorted(first + second)), first)

    return hapmap(study, folder, spell, "N", "study.txt")


def table(study, folder, spell=lambda a, b, _: a + b, missing="NA", name="study.tsv"):
    cells, path = study.cells(spell, missing), folder / name
    if name.endswith(".xlsx"):
        # Otherwise the ID =1+1 would be stored as a formula.
        with pd.ExcelWriter(path, engine="openpyxl") as writer:
            cells.to_excel(writer, sheet_name="calls")
            for cell in writer.sheets["calls"]["A"]:
                cell.data_type = "s"
    elif name.endswith(".parquet"):
        cells.to_parquet(path)
    else:
        cells.to_csv(path, sep="," if ".csv" in name else "\t")
    study.snps.to_csv(folder / "snps.tsv", sep="\t", index=False)
    return {"path": path, "map": folder / "snps.tsv"}


def table_gzip(study, folder):
    return table(study, folder, lambda a, b, _: f"{b}/{a}".lower(), "--", "study.csv.gz")


def table_xlsx(study, folder):
    return table(study, folder, lambda a, b, _: f"{a} {b}", "", "study.xlsx")


def table_parquet(study, folder):
    return table(study, folder, lambda a, b, _: f"{a}|{b}", None, "study.parquet")


def table_counts(study, folder):
    return table(study, folder, lambda a, b, copies: str(copies), "")


WRITERS = [
    *(bed, pgen, bgen, bgen_phased, ped, ped_compound, hapmap, hapmap_iupac),
    *(vcf, vcf_gzip, vcf_bgzip, bcf, vcf_dosages, vcf_probabilities, vcf_per_chromosome),
    *(bed_and_vcf, table, table_gzip, table_xlsx, table_parquet, table_counts),
]
