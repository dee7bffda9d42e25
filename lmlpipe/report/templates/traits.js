// data: {chromosomes: [[name, start, length]], traits: [name], loci: [[trait, from, to, shared, text, link]]}
PLOTS.traitLoci = ({ chromosomes, traits, loci }) => {
  const names = traits.map((name) => shortened(name, 24));
  const [width, top, step] = [980, 28, 24];
  const left = 16 + LETTER_WIDTH * Math.max(...names.map((name) => name.length));
  const bottom = top + step * traits.length;
  const { x, parts } = genomeAxis(chromosomes, left, width - 12, bottom);
  const y = (trait) => top + step * (trait + 0.5);
  const colour = (shared) => (shared ? COLOURS.vermilion : COLOURS.blue);
  const rows = names.flatMap((name, at) => [label(left - 8, y(at) + 4, name, "end"), stroke(`M${left} ${y(at)}H${width - 12}`, COLOURS.pale)]);
  const bars = loci.toSorted((a, b) => a[3] - b[3]).map(([trait, from, to, shared]) =>
    shape("rect", { x: x(from) - 1.5, y: y(trait) - 8, width: x(to) - x(from) + 3, height: 16, fill: colour(shared) }),
  );
  const key = legend(left, width, 14, [["of one trait", swatch(colour(false))], ["overlaps another trait's", swatch(colour(true))]]);
  const height = bottom + 48;
  const spots = loci.map(([trait, from, to, , text, link]) => ({
    x: x((from + to) / 2) / width,
    y: y(trait) / height,
    text,
    stop: true,
    follow: () => goTo(link),
  }));
  return { svg: drawing(width, height, ...key.parts, ...rows, ...bars, ...parts), spots };
};
