// data: {chromosomes: [[name, start, length]], arcs: [[from, to, -log10 p, finding, text]]}
PLOTS.pairMap = ({ chromosomes, arcs }) => {
  const [width, left, top, bottom] = [820, 56, 30, 220];
  const { x, parts } = genomeAxis(chromosomes, left + 6, width - 12, bottom);
  const most = Math.max(...arcs.map((arc) => arc[2]));
  const y = scale(0, most, bottom, top);
  const colour = (finding) => (finding ? COLOURS.vermilion : COLOURS.grey);
  const curves = arcs.toReversed().map(([a, b, tail, finding, text]) => {
    // A cubic curve reaches three quarters of the way to its handles.
    const handle = bottom + ((y(tail) - bottom) * 4) / 3;
    const d = `M${x(a)} ${bottom}C${x(a)} ${handle} ${x(b)} ${handle} ${x(b)} ${bottom}`;
    const curve = stroke(d, colour(finding), { "stroke-width": finding ? 2.2 : 1.2 });
    curve.append(shape("title", {}, text));
    return curve;
  });
  const key = legend(left + 10, width, 14, [["finding", swatch(colour(true))], ["no finding", swatch(colour(false))]]);
  const axis = leftAxis(left, top, bottom, ticks(0, most, 4).map((tail) => [y(tail), tail]), "−log10 p");
  return { svg: drawing(width, bottom + 48, ...key.parts, ...axis, ...parts, ...curves) };
};

// data: {snps: [name, name], sides: [[title, the missing edges]]}
PLOTS.pairGraphs = ({ snps, sides }) => {
  const [slot, middle] = [200, 96];
  const parts = sides.flatMap(([title, missing], side) => {
    const columns = [side * slot + 52, (side + 1) * slot - 52];
    const letter = (edge) => (missing === "not estimable" ? "n" : missing.includes(edge) ? "m" : "p");
    const edges = EDGE_NAMES.map((edge) => edgeLine(edgePath(edge, ...columns, middle, 1), letter(edge), letter(edge) === "p" ? 2.4 : 1));
    const vertices = columns.flatMap((cx, at) => [
      label(cx, 46, shortened(snps[at], 14)),
      ...[..."DR"].flatMap((vertex, row) => {
        const cy = middle + GRAPH.vertexGap * (row - 0.5);
        return [shape("circle", { cx, cy, r: 11, fill: "#fff", stroke: COLOURS.ink }), label(cx, cy + 4, vertex)];
      }),
    ]);
    return [label((side + 0.5) * slot, 20, shortened(title, 26), "middle", { "font-weight": "bold" }), ...edges, ...vertices];
  });
  const sample = (letter) => (x, y) => edgeLine(`M${x - 10} ${y}h22`, letter, 1.6);
  const key = legend(16, 2 * slot, 162, [..."pm"].map((letter) => [EDGE_LOOKS[letter][0], sample(letter)]));
  return { svg: drawing(2 * slot, key.bottom + 12, ...parts, ...key.parts) };
};
