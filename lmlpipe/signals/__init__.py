"""From hits to loci, independent signals, genes, interactions and the panel."""
