// The samples: two principal components, and beside them call rate against heterozygosity.
const SAMPLES = { panel: 490, left: 62, side: 330, found: 20, stops: 30, crossesOnTop: 100 };

// Okabe and Ito's colours while they last, and a ramp for ordered levels.
function levelColour({ levels, ordered }, code) {
  if (code < 0) return "#c3cad2";
  const share = code / Math.max(levels.length - 1, 1);
  if (ordered) return `hsl(${265 - 220 * share} 70% ${28 + 22 * share}%)`;
  const plain = SERIES.filter((name) => name !== "vermilion");
  if (levels.length <= plain.length) return COLOURS[plain[code]];
  return `hsl(${(code * 137.5) % 360} 70% ${30 + 14 * (code % 3)}%)`;
}

// An ID that is typed in full is the only match.
function matchingSamples(ids, typed = "") {
  const wanted = typed.trim().toLowerCase();
  if (!wanted) return [];
  const found = ids.flatMap((id, at) => (id.toLowerCase().includes(wanted) ? at : []));
  const exact = found.filter((at) => ids[at].toLowerCase() === wanted);
  return exact.length ? exact : found;
}

function sampleText(data, at) {
  const levels = data.colourings.map(({ name, levels, codes }) => codes[at] >= 0 && `${name}: ${levels[codes[at]]}`);
  const fate = data.fates.levels[data.fates.codes[at]];
  return [data.ids[at], ...levels, `call rate ${data.quality[0].values[at]}`, fate].filter(Boolean).join("\n");
}

function samplePanel(data, [across, up], colouring, found, left, top) {
  const [right, bottom] = [left + SAMPLES.panel - SAMPLES.left - 18, top + SAMPLES.side];
  const [x, y] = [[across, left + 8, right - 8], [up, bottom - 8, top + 8]].map(([axis, from, to]) => {
    const known = [...axis.values, ...axis.limits, ...(axis.covers ?? [])].filter((value) => value !== null);
    const [low, high] = [Math.min, Math.max].map((pick) => known.reduce((a, b) => pick(a, b), known[0] ?? 0));
    const place = scale(low, high, from, to);
    return { place, marks: ticks(low, high, 6).map((mark) => [place(mark), mark]) };
  });
  const points = data.ids.flatMap((_, at) => {
    const [a, b] = [across.values[at], up.values[at]];
    return a === null || b === null ? [] : { at, x: +x.place(a).toFixed(1), y: +y.place(b).toFixed(1) };
  });
  const failed = (point) => data.failed[point.at];
  const byCode = Map.groupBy(points.filter((point) => !failed(point)), (point) => colouring?.codes[point.at] ?? 0);
  const look = { "stroke-width": Math.max(3, Math.min(7, 60 / points.length ** 0.35)), "stroke-linecap": "round" };
  // The levels take turns in being drawn, so that the last does not hide the others.
  const dots = [0, 1, 2, 3, 4, 5].flatMap((turn) =>
    [...byCode].map(([code, own]) => {
      const d = own.filter((point) => point.at % 6 === turn).map((point) => `M${point.x} ${point.y}h0`);
      return stroke(d.join(""), colouring ? levelColour(colouring, code) : COLOURS.blue, { ...look, opacity: 0.8 });
    }),
  );
  const crosses = points.filter(failed).map((point) => cross(point.x, point.y));
  const limits = [
    ...across.limits.map((limit) => `M${x.place(limit)} ${top}V${bottom}`),
    ...up.limits.map((limit) => `M${left} ${y.place(limit)}H${right}`),
  ];
  const marked = points.filter((point) => found.includes(point.at)).flatMap((point) => {
    const side = point.x > (left + right) / 2 ? -1 : 1;
    return [
      shape("circle", { class: "found", cx: point.x, cy: point.y, r: 7, fill: "none", stroke: COLOURS.ink, "stroke-width": 2 }),
      label(point.x + 11 * side, point.y + 4, shortened(data.ids[point.at], 30), side > 0 ? "start" : "end", { "font-weight": "bold", ...HALO }),
    ];
  });
  const parts = [
    ...leftAxis(left, top, bottom, y.marks, up.title, left - SAMPLES.left + 12),
    ...bottomAxis(left, right, bottom, x.marks, across.title),
    stroke(limits.join(""), COLOURS.grey, { "stroke-dasharray": "5 4" }),
    // Many crosses would hide the samples that passed.
    ...(crosses.length > SAMPLES.crossesOnTop ? [...crosses, ...dots] : [...dots, ...crosses]),
    ...marked,
  ];
  return { parts, points };
}

function sampleTools(data, figure) {
  function choice(text, key, names, first) {
    const select = element("select", { ariaLabel: text, autocomplete: "off" }, ...names.map((name) => element("option", {}, name)));
    select.selectedIndex = first;
    select.onchange = () => drawPlot(figure, { [key]: select.selectedIndex });
    return names.length > 1 ? [text, select] : [];
  }
  const components = data.components.map((_, at) => `PC${at + 1}`);
  const search = element("input", { type: "search", placeholder: "Sample ID", ariaLabel: "Sample ID", autocomplete: "off" });
  const answer = element("span", { role: "status" });
  search.oninput = () => {
    const found = matchingSamples(data.ids, search.value);
    drawPlot(figure, { found: found.slice(0, SAMPLES.found) });
    const several = `${found.length} samples match${found.length > SAMPLES.found ? `; ${SAMPLES.found} are marked` : ""}`;
    const one = found.length && sampleText(data, found[0]).replaceAll("\n", "; ");
    answer.textContent = search.value.trim() && (["No sample on the page matches", one][found.length] ?? several);
  };
  return element(
    "div",
    { className: "tools" },
    ...choice("Colour by", "colouring", data.colourings.map(({ name }) => name), 0),
    ...choice("Across", "across", components, 0),
    ...choice("Up", "up", components, 1),
    search,
    answer,
  );
}

// data: as `sample_explorer.py` gives it.
PLOTS.samples = (data, { colouring: chosen = 0, across = 0, up = 1, found = [] }, figure) => {
  const colouring = data.colourings[chosen];
  const axes = data.components.length > 1 ? [[data.components[across], data.components[up]], data.quality] : [data.quality];
  const width = SAMPLES.panel * axes.length;
  const named = colouring ? colouring.levels.map((level, code) => [shortened(level, 24), dot(levelColour(colouring, code))]) : [];
  const key = legend(SAMPLES.left, width, 14, [
    ...(colouring ? [[`${shortened(colouring.name, 30)}:`], ...named] : []),
    ...(colouring?.codes.includes(-1) ? [["other, or not analysed", dot(levelColour(colouring, -1))]] : []),
    ...(data.failed.includes(1) ? [["failed a check", cross]] : []),
  ]);
  const [top, height] = [key.bottom + 12, key.bottom + SAMPLES.side + 56];
  const panels = axes.map((pair, at) => samplePanel(data, pair, colouring, found, at * SAMPLES.panel + SAMPLES.left, top));
  const spots = panels.flatMap(({ points }) =>
    points.map(({ at, x, y }) => ({
      x: x / width,
      y: y / height,
      stop: at < SAMPLES.stops || found.includes(at),
      get text() {
        return sampleText(data, at);
      },
    })),
  );
  const svg = drawing(width, height, ...key.parts, ...panels.flatMap(({ parts }) => parts));
  return { svg, spots, tools: () => sampleTools(data, figure) };
};
