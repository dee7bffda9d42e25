// The locus view: a regional plot, the genes, and the expanded graph, on one axis.
const LOCUS = { width: 1100, left: 78, right: 1085, plotHeight: 230, geneRows: 6 };
const LD_COLOURS = [
  [0.8, COLOURS.vermilion, "0.8 to 1"],
  [0.6, COLOURS.orange, "0.6 to 0.8"],
  [0.4, COLOURS.green, "0.4 to 0.6"],
  [0.2, COLOURS.sky, "0.2 to 0.4"],
  [0, "#8795a5", "under 0.2"],
];

function ldColour(r2) {
  return r2 === null ? COLOURS.pale : LD_COLOURS.find(([least]) => r2 >= least)[1];
}

function dot(fill, look = {}) {
  return (cx, cy) => shape("circle", { cx, cy, r: 4, fill, ...look });
}

function diamond(fill, size = 8, look = {}) {
  const outline = `l${size} ${size}l${-size} ${size}l${-size} ${-size}z`;
  return (x, y) => shape("path", { d: `M${x} ${y - size}${outline}`, fill, stroke: COLOURS.ink, ...look });
}

function regionalPlot(locus, x) {
  const inSet = { r: 5, stroke: COLOURS.ink, "stroke-width": 1.8 };
  const key = legend(LOCUS.left, LOCUS.right, 14, [
    [`r² with ${shortened(locus.lead, 24)}:`],
    ...LD_COLOURS.map(([, colour, text]) => [text, dot(colour)]),
    ["lead of a signal", diamond("#fff", 6)],
    ["in a 95% credible set", dot("#fff", inSet)],
  ]);
  const [top, bottom] = [key.bottom + 16, key.bottom + 16 + LOCUS.plotHeight];
  const most = 1.1 * Math.max(locus.threshold ?? 0, 1, ...locus.snps.map((snp) => snp.tail));
  const y = scale(0, most, bottom, top);
  const parts = [...key.parts];
  if (locus.threshold !== null) {
    const line = `M${LOCUS.left} ${y(locus.threshold)}H${LOCUS.right}`;
    parts.push(stroke(line, COLOURS.grey, { "stroke-dasharray": "5 4" }));
  }
  const weight = (snp) => 4 * snp.isLead + 2 * (snp.signal > 0) + snp.r2;
  const named = [];
  for (const snp of locus.snps.toSorted((a, b) => weight(a) - weight(b))) {
    const [across, up] = [x(snp.position), y(snp.tail)].map((value) => +value.toFixed(1));
    const colour = ldColour(snp.r2);
    parts.push((snp.isLead ? diamond(colour) : dot(colour, snp.signal ? inSet : {}))(across, up));
    if (snp.isLead) named.push([across, up - 12, shortened(snp.name, 24)]);
  }
  named.sort((a, b) => a[1] - b[1]).forEach(([across, up, name], at) => {
    const near = named.slice(0, at).filter(([a]) => Math.abs(a - across) < 90);
    const gap = up - Math.max(...near.map(([, b]) => b));
    if (gap < 8) return;
    const half = (name.length * LETTER_WIDTH) / 2;
    // Just under another lead, the name would cover that one's mark, so it goes beside its own.
    const side = gap < 32 ? (across < (LOCUS.left + LOCUS.right) / 2 ? 1 : -1) : 0;
    const centre = Math.min(Math.max(across + side * (half + 16), LOCUS.left + half + 4), LOCUS.right - half);
    const halo = { stroke: "#fff", "stroke-width": 3, "paint-order": "stroke" };
    parts.push(label(centre, up + (side ? 16 : 0), name, "middle", { "font-weight": "bold", ...halo }));
  });
  const heights = ticks(0, most, 5).map((tail) => [y(tail), tail]);
  parts.push(...leftAxis(LOCUS.left, top, bottom, heights, "−log₁₀ p"));
  return { parts, y, bottom };
}

function geneTrack(genes, x, top) {
  const freeFrom = [];
  const [parts, spots] = [[], []];
  let hidden = 0;
  for (const [name, start, end, strand] of genes) {
    const [from, to] = [Math.max(x(start), LOCUS.left), Math.min(x(end), LOCUS.right)];
    const text = `${strand === "-" ? "← " : ""}${shortened(name, 18)}${strand === "+" ? " →" : ""}`;
    const half = (text.length * LETTER_WIDTH) / 2;
    const centre = Math.min(Math.max((from + to) / 2, LOCUS.left + half), LOCUS.right - half);
    let row = freeFrom.findIndex((free) => free < Math.min(from, centre - half));
    if (row < 0) row = freeFrom.length;
    if (row === LOCUS.geneRows) {
      hidden++;
      continue;
    }
    freeFrom[row] = Math.max(to, centre + half) + 6;
    const y = top + 26 * row + 18;
    parts.push(
      shape("rect", { x: from, y, width: Math.max(to - from, 1.5), height: 5, fill: COLOURS.blue }),
      label(centre, y - 4, text, "middle", { "font-size": 11, "font-style": "italic" }),
    );
    spots.push([centre, y, `${name}\n${start.toLocaleString("en")} to ${end.toLocaleString("en")}`]);
  }
  let bottom = top + 26 * freeFrom.length + (genes.length ? 8 : 0);
  if (genes.length) parts.push(label(4, top + 22, "Genes", "start", { "font-weight": "bold" }));
  if (hidden) {
    bottom += 10;
    parts.push(label(LOCUS.right, bottom - 4, `No room for ${hidden} more`, "end", { "font-size": 11 }));
  }
  return { parts, spots, bottom };
}

function snpText(snp, locus) {
  const place = locus.mapped ? ` at ${locus.chromosome}:${snp.position.toLocaleString("en")}` : "";
  const set = `\nin the credible set of signal ${snp.signal}, with probability ${snp.probability}`;
  return `${snp.name}${place}\np = ${snp.p}, r² = ${snp.r2 ?? "unknown"}${snp.signal ? set : ""}`;
}

PLOTS.locus = (data, view, figure) => {
  const snps = data.snps.map(([name, position, tail, p, r2, signal, probability, isLead]) => ({
    name, position, tail, p, r2, signal, probability, isLead,
  }));
  const locus = { ...data, snps };
  const margin = 0.015 * (data.end - data.start) || 1;
  const x = scale(data.start - margin, data.end + margin, LOCUS.left, LOCUS.right);
  const region = regionalPlot(locus, x);
  const genes = geneTrack(data.genes, x, region.bottom + 44);
  const marks = ticks(data.start, data.end, 8)
    .filter(Number.isInteger)
    .map((position) => [x(position), data.mapped ? position / 1e6 : position]);
  const title = data.mapped ? `Chromosome ${data.chromosome} (Mb)` : "SNPs in column order";
  const axis = bottomAxis(LOCUS.left, LOCUS.right, region.bottom, marks, "");
  axis.push(label(LOCUS.right, region.bottom + 35, title, "end"));
  const graph = locusGraph(locus, x, region.bottom, genes.bottom, view, figure);
  const height = graph.bottom + 10;
  const spot = (across, up, text, stop) => ({ x: across / LOCUS.width, y: up / height, text, stop });
  return {
    svg: drawing(LOCUS.width, height, ...graph.behind, ...region.parts, ...axis, ...genes.parts, ...graph.parts),
    spots: [
      ...snps
        .toSorted((a, b) => b.isLead - a.isLead || b.tail - a.tail)
        .map((snp, rank) => spot(x(snp.position), region.y(snp.tail), snpText(snp, locus), rank < 30 || snp.signal)),
      ...genes.spots.map((gene) => spot(...gene, false)),
    ],
  };
};
