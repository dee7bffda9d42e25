const PLOTS = {};
const COLOURS = {
  ink: "#1f2933",
  grey: "#7b8794",
  pale: "#e4e7eb",
  blue: "#0072b2",
  orange: "#e69f00",
  green: "#009e73",
  vermilion: "#d55e00",
  sky: "#56b4e9",
  purple: "#cc79a7",
  yellow: "#f0e442",
};
const SERIES = ["blue", "orange", "green", "vermilion", "sky", "purple", "yellow", "ink"];
const LETTER_WIDTH = 6.6;
const DOTS_PER_INCH = 300;
const HALO = { stroke: "#fff", "stroke-width": 3, "paint-order": "stroke" };

// Looks are set by attributes, not by the page's styles, so that a saved figure keeps them.
function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function drawing(width, height, ...children) {
  const look = { "font-family": "Arial, Helvetica, sans-serif", "font-size": 12, fill: COLOURS.ink };
  const paper = shape("rect", { width, height, fill: "#fff" });
  const viewBox = `0 0 ${width} ${height}`;
  return shape("svg", { width, height, viewBox, ...look }, paper, ...children);
}

function label(x, y, text, anchor = "middle", look = {}) {
  return shape("text", { x, y, "text-anchor": anchor, ...look }, text);
}

function stroke(d, colour = COLOURS.grey, look = {}) {
  return shape("path", { d, stroke: colour, fill: "none", ...look });
}

function shortened(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

function scale(low, high, from, to) {
  return (value) => from + ((value - low) / (high - low || 1)) * (to - from);
}

// Round numbers: about so many, and at least three.
function ticks(low, high, about) {
  if (!(high > low)) return [low];
  const rough = (high - low) / about;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const [first, last] = [Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9)];
  if (last - first < 2) return ticks(low, high, about + 1);
  return Array.from({ length: last - first + 1 }, (_, at) => +((first + at) * step).toPrecision(12));
}

function bottomAxis(from, to, y, marks, title) {
  return [
    stroke(`M${from} ${y}H${to}${marks.map(([x]) => `M${x} ${y}v4`).join("")}`),
    ...marks.map(([x, text]) => label(x, y + 17, text)),
    label((from + to) / 2, y + 35, title),
  ];
}

function leftAxis(x, from, to, marks, title, titleAt = 14) {
  return [
    stroke(`M${x} ${from}V${to}${marks.map(([y]) => `M${x} ${y}h-4`).join("")}`),
    ...marks.map(([y, text]) => label(x - 7, y + 4, text, "end")),
    label(0, 0, title, "middle", { transform: `translate(${titleAt} ${(from + to) / 2}) rotate(-90)` }),
  ];
}

// The chromosomes, each as [name, start, length], laid end to end.
function genomeAxis(chromosomes, left, right, y) {
  const [, lastStart, lastLength] = chromosomes.at(-1);
  const x = scale(0, lastStart + lastLength, left, right);
  const strips = chromosomes.flatMap(([name, start, length], at) => {
    const [from, to] = [x(start), x(start + length)];
    const fill = at % 2 ? COLOURS.grey : COLOURS.ink;
    const fits = to - from > LETTER_WIDTH * name.length;
    return [shape("rect", { x: from, y, width: to - from, height: 6, fill }), fits ? label((from + to) / 2, y + 21, name) : ""];
  });
  const title = label((left + right) / 2, y + 39, chromosomes[0][0] ? "Chromosome" : "Order in the file");
  return { x, parts: [...strips, title] };
}

// Items are [text, draw], where draw(x, y) gives the sample. They wrap at `right`.
function legend(left, right, top, items) {
  let [x, y] = [left, top];
  const parts = items.flatMap(([text, draw]) => {
    const width = (draw ? 26 : 0) + text.length * 6.2 + 14;
    if (x + width > right && x > left) [x, y] = [left, y + 17];
    x += width;
    const start = x - width;
    return draw ? [draw(start + 10, y - 4), label(start + 26, y, text, "start")] : label(start, y, text, "start");
  });
  return { parts, bottom: y };
}

function dot(fill, look = {}) {
  return (cx, cy) => shape("circle", { cx, cy, r: 4, fill, ...look });
}

function cross(x, y, size = 3) {
  const d = `M${x - size} ${y - size}l${2 * size} ${2 * size}m0 ${-2 * size}l${-2 * size} ${2 * size}`;
  return stroke(d, COLOURS.vermilion, { "stroke-width": 1.5 });
}

function swatch(fill) {
  return (x, y) => shape("rect", { x: x - 1, y: y - 5, width: 11, height: 11, fill });
}

// data: {groups: [text], series: [[name, [share in each group]]], title}
PLOTS.bars = ({ groups, series, title }) => {
  const [width, left] = [400, 52];
  const colour = (at) => COLOURS[SERIES[at % SERIES.length]];
  const key = legend(left, width, 14, series.map(([name], at) => [shortened(name, 20), swatch(colour(at))]));
  const [top, bottom] = [key.bottom + 14, key.bottom + 214];
  const most = Math.max(...series.flatMap(([, shares]) => shares));
  const y = scale(0, most, bottom, top);
  const slot = (width - left - 10) / groups.length;
  const bar = (0.75 * slot) / series.length;
  const bars = series.flatMap(([, shares], at) =>
    shares.map((share, group) => {
      const x = left + (group + 0.125) * slot + at * bar;
      return shape("rect", { x, y: y(share), width: bar * 0.94, height: bottom - y(share), fill: colour(at) });
    }),
  );
  const shares = ticks(0, most, 5).map((share) => [y(share), `${+(100 * share).toFixed(1)}%`]);
  const names = groups.map((name, at) => [left + (at + 0.5) * slot, shortened(name, 16)]);
  const axes = [...leftAxis(left, top, bottom, shares, title), ...bottomAxis(left, width - 10, bottom, names, "Genotype")];
  return { svg: drawing(width, bottom + 44, ...key.parts, ...bars, ...axes) };
};

// data: {rows: [[text, value, low, high]], title, ratios, reference}. Ratios get a log axis.
PLOTS.intervals = ({ rows, title, ratios, reference }) => {
  const names = rows.map(([name]) => shortened(name, 26));
  const width = 400;
  const left = 16 + LETTER_WIDTH * Math.max(...names.map((name) => name.length));
  const [right, bottom] = [width - 20, 12 + 26 * rows.length];
  const along = ratios ? Math.log : (value) => value;
  const drawable = (value) => value !== null && Number.isFinite(along(value));
  const values = [reference, ...rows.flatMap((row) => row.slice(1))].filter(drawable).map(along);
  const margin = 0.06 * (Math.max(...values) - Math.min(...values)) || 1;
  const [low, high] = [Math.min(...values) - margin, Math.max(...values) + margin];
  const place = scale(low, high, left, right);
  const x = (value) => place(along(value));
  let marks = ratios ? ticks(Math.exp(low), Math.exp(high), 4) : ticks(low, high, 4);
  if (ratios && high - low > 1.5) {
    const powers = ticks(low / Math.LN2, high / Math.LN2, 5).filter(Number.isInteger);
    marks = powers.map((power) => +(2 ** power).toPrecision(3));
  }
  const parts = rows.flatMap(([, value, from, to], at) => {
    const y = 22 + 26 * at;
    return [
      label(left - 8, y + 4, names[at], "end"),
      drawable(from) && drawable(to) ? stroke(`M${x(from)} ${y}H${x(to)}`, COLOURS.blue, { "stroke-width": 2 }) : "",
      drawable(value) ? shape("circle", { cx: x(value), cy: y, r: 4, fill: COLOURS.blue }) : "",
    ];
  });
  if (reference !== null) {
    parts.unshift(stroke(`M${x(reference)} 6V${bottom}`, COLOURS.grey, { "stroke-dasharray": "4 3" }));
  }
  const axis = bottomAxis(left, right, bottom, marks.map((mark) => [x(mark), mark]), shortened(title, 44));
  return { svg: drawing(width, bottom + 44, ...parts, ...axis) };
};

function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

// A canvas states no resolution, which journals check. It goes in a pHYs chunk after the header.
function withResolution(png) {
  const HEADER_END = 33;
  const chunk = new Uint8Array(21);
  const view = new DataView(chunk.buffer);
  view.setUint32(0, 9);
  chunk.set(new TextEncoder().encode("pHYs"), 4);
  for (const at of [8, 12]) view.setUint32(at, Math.round(DOTS_PER_INCH / 0.0254));
  chunk[16] = 1;
  view.setInt32(17, crc32(chunk.subarray(4, 17)));
  return new Blob([png.slice(0, HEADER_END), chunk, png.slice(HEADER_END)], { type: "image/png" });
}

const FILE_MAKERS = {
  svg: (svg) => new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }),
  async png(svg) {
    const source = encodeURIComponent(new XMLSerializer().serializeToString(svg));
    const image = element("img", { src: `data:image/svg+xml,${source}` });
    await image.decode();
    const [width, height] = [image.width, image.height].map((size) => Math.round((size * DOTS_PER_INCH) / 96));
    const canvas = element("canvas", { width, height });
    canvas.getContext("2d").drawImage(image, 0, 0, width, height);
    return withResolution(await new Promise((done) => canvas.toBlob(done)));
  },
};

function fileLink(figure, suffix) {
  async function onclick(event) {
    event.preventDefault();
    const svg = figure.querySelector("svg").cloneNode(true);
    for (const part of svg.querySelectorAll(".control, .edge")) part.remove();
    const file = await FILE_MAKERS[suffix](svg);
    const download = `${figure.dataset.name}.${suffix}`;
    element("a", { href: URL.createObjectURL(file), download }).click();
  }
  return element("a", { href: `#${figure.dataset.name}.${suffix}`, onclick }, suffix.toUpperCase());
}

function plotData(figure) {
  return (figure.data ??= JSON.parse(figure.querySelector("script").textContent));
}

// A plot is drawn when it is first seen, and again when its `view` changes.
function drawPlot(figure, view = {}) {
  const canvas = figure.querySelector(".canvas");
  const before = canvas.querySelector("svg");
  figure.view = { ...figure.view, ...view };
  const { svg, spots, tools } = PLOTS[figure.dataset.kind](plotData(figure), figure.view, figure);
  figure.spots = spots;
  if (before) return before.replaceWith(svg);
  canvas.append(svg);
  if (tools) canvas.before(tools());
  if (spots) makeExplorable(canvas, () => figure.spots);
  const links = Object.keys(FILE_MAKERS).flatMap((suffix) => [" ", fileLink(figure, suffix)]);
  figure.querySelector("figcaption").append(" ", element("span", { className: "files" }, ...links));
}

function drawPlotsIn(part) {
  for (const figure of part.querySelectorAll(".plot")) if (!figure.view) drawPlot(figure);
}

document.addEventListener("panel-opened", (event) => drawPlotsIn(event.target));
addEventListener("DOMContentLoaded", () => {
  for (const figure of document.querySelectorAll(".plot:not(.deck .plot)")) if (!figure.view) drawPlot(figure);
});
addEventListener("beforeprint", () => document.querySelectorAll("article.printed").forEach(drawPlotsIn));
