// The expanded graph, alone or under a regional plot. Its SNPs are spread evenly.
const GRAPH = { snps: 10, reach: 3, vertexGap: 52, strip: 128, boldReach: 4 };
const EDGE_NAMES = ["DD", "DR", "RD", "RR"];
// By the letters of `locus_graph.py`.
const EDGE_LOOKS = {
  p: ["edge present", COLOURS.blue, ""],
  u: ["present, but the pair is not significant", "#9aa5b1", ""],
  m: ["edge missing: no association detected", COLOURS.vermilion, "5 4"],
  n: ["not estimable", COLOURS.ink, "1 5"],
};

function edgeLine(d, letter, width) {
  const [, colour, dashes] = EDGE_LOOKS[letter];
  return stroke(d, colour, { "stroke-width": width, "stroke-dasharray": dashes || "none" });
}

function edgePath(edge, from, to, middle, reach) {
  const [start, end] = [...edge].map((vertex) => middle + GRAPH.vertexGap * (vertex === "D" ? -0.5 : 0.5));
  // An edge arches over the vertices that lie between its ends.
  const arch = start === end && reach > 1 ? Math.sign(start - middle) * Math.min(14 + 16 * reach, 66) : 0;
  return `M${from} ${start}Q${(from + to) / 2} ${(start + end) / 2 + arch} ${to} ${end}`;
}

function graphWindow(graph, view) {
  const centre = view.centre ?? graph.lead;
  const first = Math.max(0, Math.min(Math.ceil(centre - GRAPH.snps / 2), graph.snps.length - GRAPH.snps));
  return [first, Math.min(first + GRAPH.snps, graph.snps.length)];
}

function actAsButton(part, name, act) {
  for (const [key, value] of Object.entries({ role: "button", tabindex: 0, "aria-label": name })) {
    part.setAttribute(key, value);
  }
  part.style.cursor = "pointer";
  part.onclick = act;
  part.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  };
  return part;
}

// Where edges cross or run close, a click is for the nearest; but on a bold one it is for that.
function nearestPair(event, drawn) {
  const svg = event.target.ownerSVGElement;
  const click = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const scored = drawn.map(({ pair, path }) => {
    let away = Infinity;
    const box = path.getBBox();
    const near = Math.abs(click.x - box.x - box.width / 2) < box.width / 2 + 8 && Math.abs(click.y - box.y - box.height / 2) < box.height / 2 + 8;
    for (let along = near ? path.getTotalLength() : -1; along >= 0; along -= 1.5) {
      const { x, y } = path.getPointAtLength(along);
      away = Math.min(away, Math.hypot(x - click.x, y - click.y));
    }
    return { pair, away: pair.finding && away < GRAPH.boldReach ? away - GRAPH.boldReach : away };
  });
  return scored.reduce((best, other) => (other.away < best.away ? other : best)).pair;
}

// `fromPlace` starts the line that leads from a SNP's place on the axis above.
function expandedGraph(graph, top, view, figure, fromPlace) {
  if (!graph.pairs.length) {
    const parts = [label(LOCUS.left, top + 14, graph.instead, "start", { fill: COLOURS.grey })];
    return { behind: [], parts, bottom: top + 18 };
  }
  const [first, stop] = graphWindow(graph, view);
  const slot = (LOCUS.right - LOCUS.left) / (stop - first);
  const column = (snp) => LOCUS.left + (snp - first + 0.5) * slot;
  const pairs = graph.pairs.filter((pair) => pair.a >= first && pair.b < stop);
  const names = top + (fromPlace ? 48 : 18);
  const middles = graph.strips.map((_, at) => names + 22 + GRAPH.strip * (at + 0.5));
  const diamonds = middles.at(-1) + GRAPH.strip / 2 + 14;
  const deepest = Math.max(1, ...pairs.map((pair) => pair.b - pair.a));
  const [behind, parts] = [[], []];

  // Drawing anew drops the focus, so it goes back to the control of the same name.
  function redraw(change, name) {
    drawPlot(figure, change);
    const controls = [...figure.querySelectorAll("[role=button]")];
    (controls.find((it) => it.ariaLabel === name) ?? controls[0]).focus({ preventScroll: true });
  }

  const endsOf = (pair) => [graph.snps[pair.a].name, graph.snps[pair.b].name];
  const nameOf = (pair) => `${endsOf(pair).join(" and ")}: ${pair.verdict}`;
  function choose(pair) {
    redraw({ chosen: pair }, nameOf(pair));
    showLocusCard(figure, endsOf(pair)).scrollIntoView({ block: "nearest" });
  }

  const drawn = [];
  const weight = (pair) => 2 * (pair === view.chosen) + pair.finding;
  for (const pair of pairs.toSorted((a, b) => weight(a) - weight(b))) {
    const [from, to, reach] = [column(pair.a), column(pair.b), pair.b - pair.a];
    const chosen = pair === view.chosen;
    const name = nameOf(pair);
    const edges = shape("g", { opacity: view.chosen && !chosen ? 0.35 : 1 });
    if (reach <= GRAPH.reach || chosen || pair.finding) {
      pair.edges.forEach((letters, strip) => {
        [...letters].forEach((letter, at) => {
          const d = edgePath(EDGE_NAMES[at], from, to, middles[strip], reach);
          const width = chosen || pair.finding ? 2.8 : letter === "p" ? 1.5 : 1;
          const target = { class: "edge", "stroke-width": 8, "pointer-events": "stroke" };
          const path = stroke(d, "none", target);
          drawn.push({ pair, path });
          edges.append(edgeLine(d, letter, width), path);
        });
      });
    }
    const [across, down] = [(from + to) / 2, diamonds + 20 * (reach - 1)];
    const mark = diamond(ldColour(pair.r2), chosen ? 12 : 9, { "stroke-width": chosen ? 3 : 0.6 })(across, down);
    const star = pair.finding ? label(across + 20, down + 5, "★", "middle", { "font-size": 16 }) : "";
    edges.onclick = (event) => choose(nearestPair(event, drawn));
    edges.style.cursor = "pointer";
    edges.append(shape("title", {}, name));
    const control = shape("g", { class: "pair", "aria-pressed": chosen }, shape("title", {}, name), mark, star);
    parts.push(edges, actAsButton(control, name, () => choose(pair)));
  }

  const letters = Math.floor(slot / (1.1 * LETTER_WIDTH));
  graph.snps.slice(first, stop).forEach((snp, at) => {
    const across = column(first + at);
    if (fromPlace && !snp.under) {
      behind.push(stroke(`${fromPlace(snp)}V${top + 4}L${across} ${names - 14}`, "#c3cad2"));
    }
    parts.push(
      label(across, names, shortened(snp.name, letters)),
      label(across, names + 13, snp.under, "middle", { "font-size": 11, fill: COLOURS.grey }),
    );
    for (const middle of middles) {
      snp.genotypes.forEach((genotype, row) => {
        const y = middle + GRAPH.vertexGap * (row - 0.5);
        const box = { x: across - 24, y: y - 10, width: 48, height: 20, rx: 6, fill: "#fff", stroke: COLOURS.ink };
        parts.push(shape("rect", box), label(across, y + 4, `${"DR"[row]} ${shortened(genotype, 4)}`));
      });
    }
  });
  [...graph.strips.map((name, at) => [name, middles[at]]), ["Pairs", diamonds]].forEach(([name, y]) =>
    parts.push(label(4, y + 4, shortened(name, 12), "start", { "font-weight": "bold" })),
  );

  const step = GRAPH.snps - GRAPH.reach;
  const moves = [
    [first, "Earlier SNPs", `◀ ${first} more`, LOCUS.left, "start", -step],
    [graph.snps.length - stop, "Later SNPs", `${graph.snps.length - stop} more ▶`, LOCUS.right, "end", step],
  ];
  for (const [more, name, text, across, anchor, by] of moves) {
    const move = () => redraw({ centre: (first + stop) / 2 + by }, name);
    if (more) parts.push(actAsButton(label(across, diamonds + 24, text, anchor, { class: "control", fill: COLOURS.blue }), name, move));
  }
  const key = legend(LOCUS.left, LOCUS.right, diamonds + 20 * Math.max(deepest, 2) + 12, [
    ...Object.keys(EDGE_LOOKS).map((letter) => [
      EDGE_LOOKS[letter][0],
      (across, y) => edgeLine(`M${across - 10} ${y}h22`, letter, 1.8),
    ]),
    ["a pair, by its r²", diamond("#fff", 6)],
    ["★ partial association"],
    ...(stop - first < graph.snps.length ? [[`SNPs ${first + 1} to ${stop} of the ${graph.snps.length} in pairs`]] : []),
  ]);
  return { behind, parts: [...parts, ...key.parts], bottom: key.bottom };
}

// data: {graph}
PLOTS.union = ({ graph }, view, figure) => {
  const { parts, bottom } = expandedGraph(graph, 0, view, figure);
  return { svg: drawing(LOCUS.width, bottom + 10, ...parts) };
};

function showLocusCard(figure, ends) {
  if (!figure.card) figure.after((figure.card = element("div", { className: "card" })));
  figure.card.replaceChildren(pairCard(...ends));
  return figure.card;
}

// A pair chosen in the table is marked in each graph that has it, and the first of those is opened.
document.addEventListener("pair-chosen", ({ detail: ends }) => {
  const panels = [];
  for (const figure of document.querySelectorAll(".plot[data-kind=locus]")) {
    const { snps, pairs } = plotData(figure).graph;
    const chosen = pairs.find((pair) => snps[pair.a].name === ends[0] && snps[pair.b].name === ends[1]);
    if (chosen) {
      drawPlot(figure, { chosen, centre: (chosen.a + chosen.b + 1) / 2 });
      showLocusCard(figure, ends);
      panels.push(figure.closest("article"));
    } else if (figure.view?.chosen) {
      drawPlot(figure, { chosen: null });
      figure.card.replaceChildren();
    }
  }
  if (!panels.length) return;
  panels[0].dispatchEvent(new Event("open-panel", { bubbles: true }));
  const link = element("a", { href: `#${panels[0].id}` }, "See this pair in its locus");
  document.querySelector("#pair h3").after(element("p", { className: "files" }, link));
});
