from . import bayesnet as bayesnet
from . import lml as lml
from . import loglinear as loglinear
from .association.in_memory import scan as scan
from .epistasis.in_memory import scan_epistasis as scan_epistasis
from .errors import InputError as InputError
from .genotypes.matrix import Genotypes as Genotypes
from .snp_graphs.pairs.single import PairGraph as PairGraph
from .snp_graphs.pairs.single import pair_graph as pair_graph
from .snp_graphs.pairs.tables import pair_deviances as pair_deviances
from .snp_graphs.pairs.tables import search_pairs as search_pairs
from .table_files import read_count_table as read_count_table
from .tables import CountTable as CountTable

__version__: str
