import networkx as nx

from lmlpipe.io.graphml import write_graphml


def test_networkx_reads_back_awkward_names_and_every_type(tmp_path):
    graph, names = nx.Graph(reading="a < b & c", left_out=3), ['<a href="x">', "é&'\"\t", "]]>"]
    graph.add_nodes_from((name, {"snp": name, "selected": name == "]]>"}) for name in names)
    graph.add_edge(*names[:2], q=1e-300)
    graph.add_edge(*names[1:], finding=False)
    write_graphml(graph, tmp_path / "g.graphml")
    read = nx.read_graphml(tmp_path / "g.graphml")
    assert dict(read.nodes) == dict(graph.nodes)
    assert list(read.edges(data=True)) == list(graph.edges(data=True))
    assert graph.graph.items() <= read.graph.items()
