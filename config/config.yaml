# The HapMap study of Roverato (section 5.2): 60 CEU against 60 YRI samples, 9,305 SNPs.
# Paths are relative to this file. config/README.md describes every setting.
outdir: results/hapmap

genotypes:
  # A file, a list or a glob: VCF, BCF, .bed, .pgen, .bgen, .ped, HapMap text or a genotype table.
  path: ../resources/hapmap/genotypes.tsv.gz
  # Genotype tables only: snp, chromosome, position.
  map: ../resources/hapmap/snps.tsv.gz

phenotype:
  # Leave out when the genotype table, .fam or .psam holds the phenotype.
  path: ../resources/hapmap/samples.tsv
  id: id
  column: population
  # The baseline level.
  control: CEU
  # covariates: [age, sex]

# The defaults; 0 turns a filter off.
qc:
  min_call_rate: 0.8
  min_sample_call_rate: 0.5
  min_maf: 0.01
  min_hwe_p: 1.0e-6

# These are the choices of Roverato (2013). For your own study, start by deleting the last three.
selection:
  model: codominant
  threshold: 1.0e-15
  exact: false
  chromosomes: [1]

union:
  # Pair each selected SNP with the next two.
  window: 3
