// The locus view: a regional plot, the genes, and the expanded graph, on one axis.
const LOCUS = { width: 980, left: 78, right: 965, plotHeight: 230, geneRows: 10 };
const PEAK_COLOUR = "#e3eef6";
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
    ...(locus.snps.some((snp) => snp.withheld) ? [["removed by a filter", cross]] : []),
    ...(locus.peaks.length > 1 ? [["a peak of hits", swatch(PEAK_COLOUR)]] : []),
  ]);
  const [top, bottom] = [key.bottom + 16, key.bottom + 16 + LOCUS.plotHeight];
  const most = 1.1 * Math.max(locus.threshold ?? 0, 1, ...locus.snps.map((snp) => snp.tail));
  const y = scale(0, most, bottom, top);
  const parts = [...key.parts];
  for (const [start, end] of locus.peaks.length > 1 ? locus.peaks : []) {
    const band = { x: x(start) - 5, y: top, width: x(end) - x(start) + 10, height: bottom - top };
    parts.push(shape("rect", { ...band, fill: PEAK_COLOUR, opacity: 0.7 }));
  }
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
    if (snp.withheld) parts.push(cross(across, up, 8));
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
    parts.push(label(centre, up + (side ? 16 : 0), name, "middle", { "font-weight": "bold", ...HALO }));
  });
  const heights = ticks(0, most, 5).map((tail) => [y(tail), tail]);
  parts.push(...leftAxis(LOCUS.left, top, bottom, heights, "−log₁₀ p"));
  return { parts, y, bottom };
}

// The genes come nearest the lead first. Each takes the first row with room, on either side.
function geneTrack({ genes, moreGenes }, x, top) {
  const rows = [];
  const [parts, spots] = [[], []];
  let unnamed = 0;
  for (const [name, start, end, strand] of genes) {
    const [from, to] = [Math.max(x(start), LOCUS.left), Math.min(x(end), LOCUS.right)];
    const text = `${strand === "-" ? "← " : ""}${shortened(name, 18)}${strand === "+" ? " →" : ""}`;
    const half = (text.length * LETTER_WIDTH) / 2;
    const centre = Math.min(Math.max((from + to) / 2, LOCUS.left + half), LOCUS.right - half);
    const [low, high] = [Math.min(from, centre - half) - 3, Math.max(to, centre + half) + 3];
    let row = rows.findIndex((taken) => taken.every(([a, b]) => b < low || a > high));
    if (row < 0) row = rows.length;
    const y = top + 24 * row + 18;
    parts.push(shape("rect", { class: "gene", x: from, y, width: Math.max(to - from, 1.5), height: 5, fill: COLOURS.blue }));
    spots.push([(from + to) / 2, y, `${name}\n${start.toLocaleString("en")} to ${end.toLocaleString("en")}`]);
    if (row === LOCUS.geneRows) {
      unnamed++;
      continue;
    }
    (rows[row] ??= []).push([low, high]);
    parts.push(label(centre, y - 4, text, "middle", { "font-style": "italic", ...HALO }));
  }
  let bottom = top + 24 * (rows.length + (unnamed > 0)) + (genes.length ? 8 : 0);
  if (genes.length) parts.push(label(4, top + 22, "Genes", "start", { "font-weight": "bold" }));
  const remarks = [unnamed && `The last row holds ${unnamed} with no room for a name.`, moreGenes && `${moreGenes} further from the lead are not drawn.`];
  if (unnamed || moreGenes) {
    bottom += 12;
    parts.push(label(LOCUS.right, bottom - 4, remarks.filter(Boolean).join(" "), "end"));
  }
  return { parts, spots, bottom };
}

function snpText(snp, locus) {
  const position = locus.unit === "cM" ? `${+(snp.position / 1e6).toFixed(2)} cM` : snp.position.toLocaleString("en");
  const place = locus.mapped ? ` at ${locus.chromosome}:${position}` : "";
  const set = `\nin the credible set of signal ${snp.signal}, with probability ${snp.probability}`;
  const removed = snp.withheld && `\nremoved by a filter: ${snp.withheld}`;
  return `${snp.name}${place}\np = ${snp.p}, r² = ${snp.r2 ?? "unknown"}${snp.signal ? set : ""}${removed}`;
}

PLOTS.locus = (data, view, figure) => {
  const snps = data.snps.map(([name, position, tail, p, r2, signal, probability, isLead, withheld]) => ({
    name, position, tail, p, r2, signal, probability, isLead, withheld,
  }));
  const locus = { ...data, snps };
  const margin = 0.015 * (data.end - data.start) || 1;
  const x = scale(data.start - margin, data.end + margin, LOCUS.left, LOCUS.right);
  const region = regionalPlot(locus, x);
  const genes = geneTrack(data, x, region.bottom + 44);
  const marks = ticks(data.start, data.end, 8)
    .filter(Number.isInteger)
    .map((position) => [x(position), data.mapped ? position / 1e6 : position]);
  const title = data.mapped ? `Chromosome ${data.chromosome} (${data.unit})` : "SNPs in column order";
  const axis = bottomAxis(LOCUS.left, LOCUS.right, region.bottom, marks, "");
  axis.push(label(LOCUS.right, region.bottom + 35, title, "end"));
  const graph = expandedGraph(data.graph, genes.bottom, view, figure, (snp) => `M${x(snp.position)} ${region.bottom}`);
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
