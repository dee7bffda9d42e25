"use strict";
const CHECKS = [
  "p, independence after adjustment",
  "q, adjusted, over all pairs",
  "p, departure from ordinary LD",
  "p, the same departure in the controls",
  "r² of the allele counts",
  "D′ of the haplotype model",
  "p, independence in all samples",
  "q, pooled, over all pairs",
  "p, independence within groups",
  "p, same association in all groups",
  "p, fit of the random-mating haplotype model",
  "smallest expected count",
  "bootstrap p of the pooled model",
];

function smallTable(caption, heads, rows, textColumns = 1, isChosen = () => false) {
  const line = (tag, cells) =>
    cells.map((cell, at) => element(tag, { className: at < textColumns ? "" : "n" }, String(cell)));
  const body = rows.map((row) =>
    element("tr", { className: isChosen(row) ? "chosen" : "" }, ...line("td", row)),
  );
  return element(
    "table",
    {},
    element("caption", {}, caption),
    element("thead", {}, element("tr", {}, ...line("th", heads))),
    element("tbody", {}, ...body),
  );
}

let pairDetails;

function allPairs() {
  pairDetails ??= JSON.parse(document.getElementById("pair-details")?.textContent ?? "[]");
  return pairDetails;
}

// A new element with all of a pair's numbers, or null if the pair is not on the page.
function pairCard(snpA, snpB) {
  const pair = allPairs().find(({ snps }) => snps[0] === snpA && snps[1] === snpB);
  if (!pair) return null;
  const [first, second] = pair.genotypes;
  const counts = (caption, cells) =>
    smallTable(caption, ["", ...second], cells.map((row, at) => [first[at], ...row]));
  const left = [
    smallTable("Observed counts", ["", ...second, "no call"], [
      ...pair.observed.map((row, at) => [first[at], ...row, pair.uncalled[0][at]]),
      ["no call", ...pair.uncalled[1], ""],
    ]),
    smallTable("The two assays", ["", "call rate", "Hardy-Weinberg p", "null allele"], pair.assays),
    counts("Fitted counts, pooled", pair.fitted),
    smallTable(
      "Edges; gamma is the log of observed over independent, with its 95% interval",
      ["edge", "adjusted", "gamma", "pooled", "gamma", "missing in resamples"],
      pair.edges,
      5,
    ),
    smallTable("Checks", ["", "value"], CHECKS.map((name, at) => [name, pair.checks[at]])),
  ];
  if (pair.groups.length) {
    const heads = ["group", "n", "missing edges", "not estimable", "r²"];
    left.push(smallTable("Within groups (all are in pairs_by_group.tsv)", heads, pair.groups, 4));
  }
  const models = smallTable(
    "The 16 pooled models; the selected one is in bold",
    ["missing edges", "df", "deviance", "p", "BIC"],
    pair.models.map((row) => (row[2] ? row : [row[0], "", "not estimable", "", ""])),
    1,
    (row) => row[0] === pair.selected,
  );
  const apart = pair.distance && `${pair.distance} apart. `;
  return element(
    "div",
    {},
    element("h3", {}, `${pair.snps[0]} (rows) and ${pair.snps[1]} (columns)`),
    element("p", {}, `${apart}Verdict: ${pair.verdict}.`),
    element("div", { className: "panels" }, element("div", {}, ...left), models),
  );
}

// This runs before the table can be sorted, while each row is still in its pair's place.
function makeChoosable(box) {
  const pairs = allPairs();
  const rows = [...box.querySelector("tbody").rows];
  const panel = document.getElementById("pair");
  function choose(index) {
    rows.forEach((row, at) => row.classList.toggle("chosen", at === index));
    panel.replaceChildren(pairCard(...pairs[index].snps));
  }
  rows.forEach((row, index) => {
    row.tabIndex = 0;
    row.onkeydown = (event) => {
      if (event.key === "Enter") row.click();
    };
    row.onclick = () => {
      choose(index);
      document.dispatchEvent(new CustomEvent("pair-chosen", { detail: pairs[index].snps }));
      panel.scrollIntoView({ block: "nearest" });
    };
  });
  choose(Number(panel.dataset.first));
}

document.querySelectorAll("#pairs").forEach(makeChoosable);
