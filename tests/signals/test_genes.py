"""Gene files as they are published."""

import gzip

import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes.builds import Build
from lmlpipe.signals.genes import nearest_gene, read_genes

FILES = {
    "ensembl.gff3": """##gff-version 3
1|.|chromosome|1|9000|.|.|.|ID=chromosome:1
1|.|gene|101|200|.|+|.|ID=gene:E1;Name=A;description=one; two
1|.|mRNA|101|150|.|+|.|ID=transcript:T1;Parent=gene:E1;Name=A-201
X|.|ncRNA_gene|301|400|.|-|.|ID=gene:B%20b
##FASTA
>1
ACGT
""",
    "refseq.gff": """NC_000067.7|.|region|1|9000|.|+|.|ID=r;Name=1;chromosome=1;genome=chromosome
NC_000067.7|.|gene|101|200|.|+|.|ID=gene-A;Name=A;gene=A
NC_000086.8|.|region|1|9000|.|+|.|ID=r;chromosome=X;genome=chromosome
NC_000086.8|.|pseudogene|301|400|.|-|.|ID=gene-B;Name=B b
NT_166280.1|.|region|1|9000|.|+|.|ID=r;chromosome=1;genome=genomic
NT_166280.1|.|gene|1|50|.|+|.|ID=gene-C;Name=C
""",
    "gencode.gtf.gz": """#!genome-build x
chr1|.|gene|101|200|.|+|.|gene_id "E1"; gene_name "A"; level 2;
chr1|.|exon|101|120|.|+|.|gene_id "E1"; gene_name "A";
chrX|.|gene|301|400|.|-|.|gene_id "B b";
""",
    "exons.gtf": """chr1|.|exon|101|120|.|+|.|gene_id "A"; transcript_id "1";
chrX|.|exon|301|400|.|-|.|gene_id "B b"; transcript_id "2";
chr1|.|exon|180|200|.|+|.|gene_id "A"; transcript_id "1";
""",
    "genes.bed": "track color=0,0,255\nchr01|100|200|A|0|+\n23|300|400|B b|0|-\n9|0|5|D|0|+\n",
    "from_r.bed": '"1"|1e+02|200.0|"A"|0|"+"\n"X"|3e+02|400|"B b"|0|"-"\n',
    "headed.BED": "chrom|start|end|name|score|strand\r\n1|100|200|A|0|+\r\nX|300|400|B b|0|-\r\n",
}


def written(folder, name, text):
    content = text.replace("|", "\t").encode()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_genes(tmp_path, name):
    genes = read_genes(written(tmp_path, name, FILES[name]), {"1": 0, "2": 0, "X": 0})
    assert genes.to_numpy().tolist() == [["1", 101, 200, "+", "A"], ["X", 301, 400, "-", "B b"]]


def test_the_nearest_gene_and_its_distance(tmp_path):
    text = "1|100|200|A\n1|150|160|B\n1|300|400|C\n1|9000000|9000100|A\n"
    genes = read_genes(written(tmp_path, "g.bed", text), {"1": 0})
    found = [nearest_gene(genes, "1", position) for position in (100, 101, 155, 201, 299, 10**6)]
    assert found == [("A", 1), ("A", 0), ("A,B", 0), ("A", 1), ("C", 2), ("C", 999_600)]
    assert nearest_gene(genes, "2", 150)[0] == nearest_gene(genes, "1", 0)[0] == ""


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.txt", "1|1|2|A\n", "must end in"),
        ("g.bed", "scaffold7|1|2|A\n", "'scaffold7', and the genotypes have '1'"),
        ("g.bed", "1|1|2|A\n1|1.2E+07|2|B\n", r"line 2: '1.2E\+07' to '2'"),
        ("g.gff3", "1 . gene 1 2 . + . ID=A\n", "line 1, does not have the nine fields"),
        ("g.gff3", "##gff-version 3\n", "holds no gene"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_genes(written(tmp_path, name, text), {"1": 0})


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("g.gff3", "1|.|gene|{}|{}|.|+|.|ID=g{};Name=U6\n"),
        ("g.gtf", '1|.|exon|{}|{}|.|+|.|gene_id "U6"; transcript_id "t{}";\n'),
        ("g.bed", "1|{}|{}|U6|{}\n"),
    ],
)
def test_genes_that_share_a_name_stay_apart(tmp_path, name, line):
    text = line.format(100, 200, 1) + line.format(150, 300, 2) + line.format(9000, 9100, 3)
    genes = read_genes(written(tmp_path, name, text), {"1": 0})
    assert genes["end"].tolist() == [300, 9100]
    assert nearest_gene(genes, "1", 1300) == ("U6", 1000)


@pytest.mark.parametrize("chromosome", ["NC_037328.1", "X", "XY"])
def test_a_chromosome_is_found_by_any_name_that_the_file_gives_it(tmp_path, chromosome):
    text = """NC_037328.1|.|region|1|9000|.|+|.|ID=r;chromosome=X;genome=chromosome
NC_037328.1|.|gene|101|200|.|+|.|ID=gene-A;Name=A
"""
    genes = read_genes(written(tmp_path, "g.gff", text), {chromosome: 150})
    assert nearest_gene(genes, chromosome, 150) == ("A", 0)


@pytest.mark.parametrize(
    ("header", "last_snp", "cause"),
    [
        ("##contig=<ID=chr1,length=9000>\n##reference=hg19", 500, None),
        ("##source=PLINKv2.00\n##contig=<ID=1,length=501>", 500, None),
        ("##contig=<ID=chr1,length=8900>", 500, "9,000 bases, and the genotypes' 8,900"),
        ("##reference=file:///genomes/hs37d5.fa", 500, "GRCh38, and the genotypes of GRCh37"),
        ("", 9100, "a SNP lies at 9,100"),
        ("", 50_000, "a SNP lies at 50,000"),
    ],
)
def test_another_build_is_refused(tmp_path, header, last_snp, cause):
    text = "#!genome-build GRCh38.p14\n##sequence-region 1 1 9000\n1|.|gene|1|2|.|+|.|ID=A\n"
    arguments = written(tmp_path, "g.gff3", text), {"1": last_snp}, 22, [Build.of_header(header)]
    if cause is None:
        assert len(read_genes(*arguments)) == 1
    else:
        with pytest.raises(InputError, match=rf"g\.gff3 is of another genome build.*{cause}"):
            read_genes(*arguments)


@pytest.mark.parametrize(
    "line",
    [
        "1|.|mRNA|500|600|.|+|.|ID=t2;Name=NEAR",
        "1|.|exon|500|600|.|+|.|Parent=NEAR",
        "1|.|V_gene_segment|500|600|.|+|.|ID=v;Name=NEAR",
        "1|.|processed_transcript|500|600|.|+|.|ID=gene:E2;Name=NEAR",
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_gene_with_no_usual_line_of_its_own_is_kept_beside_others(tmp_path, line, order):
    lines = ["1|.|gene|900|990|.|+|.|ID=g;Name=FAR", "1|.|mRNA|890|950|.|+|.|ID=t;Parent=g", line]
    lines += ["2|.|gene|1|999|.|+|.|ID=h;Name=OTHER", "1|.|exon|910|920|.|+|.|Parent=t"]
    genes = read_genes(written(tmp_path, "g.gff3", "\n".join(lines[::order])), {"1": 550})
    assert genes[["gene", "start", "end"]].values.tolist() == [
        ["NEAR", 500, 600],
        ["FAR", 900, 990],
    ]
