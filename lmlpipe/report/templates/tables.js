const ROWS_A_PAGE = 15;
const ROWS_PRINTED = 60;
const FEWEST_ROWS_TO_FILTER = 6;
const byText = new Intl.Collator("en", { numeric: true }).compare;

// Sign, then power of ten, then digits: a p-value such as 3e-900 is 0 as a float.
function numberKey(text) {
  const [digits, power = 0] = text.replace("inf", "Infinity").split("e").map(Number);
  const sign = Math.sign(digits);
  return [sign, sign && sign * (Math.log10(Math.abs(digits)) + power)];
}

function byNumber(a, b) {
  const [[signA, sizeA], [signB, sizeB]] = [numberKey(a), numberKey(b)];
  return signA - signB || sizeA - sizeB || 0;
}

// A position is found with or without its commas, and with or without "chr".
function searchable(text) {
  return text.toLowerCase().replace(/(?<=\d),(?=\d)/g, "").replace(/\bchr(?=\w+:)/g, "");
}

const rowFinders = new Map();

function makeInteractive(box, number) {
  const table = box.querySelector("table");
  if (!table) return;
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const texts = new Map(
    rows.map((row) => [row, searchable([...row.cells].map((cell) => cell.textContent).join(" "))]),
  );
  const filter = element("input", {
    type: "search",
    name: `filter-${number}`,
    placeholder: "Filter",
    ariaLabel: "Filter",
  });
  const back = button("Previous", () => show(first - ROWS_A_PAGE));
  const forward = button("Next", () => show(first + ROWS_A_PAGE));
  const place = element("span", { role: "status" });
  const printed = element("p", { className: "caption print-only" });
  let first = 0;

  function show(from) {
    first = from;
    const words = searchable(filter.value).split(/\s+/);
    const matching = rows.filter((row) => words.every((word) => texts.get(row).includes(word)));
    const visible = new Set(matching.slice(first, first + ROWS_A_PAGE));
    const onPaper = new Set(matching.slice(0, ROWS_PRINTED));
    for (const row of rows) {
      row.hidden = !visible.has(row);
      row.classList.toggle("printed", onPaper.has(row));
    }
    back.hidden = forward.hidden = matching.length <= ROWS_A_PAGE;
    back.disabled = first === 0;
    forward.disabled = first + ROWS_A_PAGE >= matching.length;
    place.textContent = matching.length
      ? `Rows ${first + 1} to ${first + visible.size} of ${matching.length}`
      : "No row matches";
    const filtered = filter.value ? `, filtered by “${filter.value}”` : "";
    printed.textContent =
      onPaper.size < rows.length ? `Printed: ${onPaper.size} of ${rows.length} rows${filtered}.` : "";
  }

  function sortBy(head) {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const ranked = rows.some((row) => "k" in row.cells[head.cellIndex].dataset);
    const compare = head.classList.contains("n") ? byNumber : byText;
    rows.sort((rowA, rowB) => {
      const cells = [rowA, rowB].map((row) => row.cells[head.cellIndex]);
      const [a, b] = cells.map((cell) => (ranked ? cell.dataset.k : cell.textContent));
      return a && b ? sign * compare(a, b) : !a - !b;
    });
    body.append(...rows);
    show(0);
  }

  for (const head of table.tHead.rows[0].cells) head.onclick = () => sortBy(head);
  filter.oninput = () => show(0);
  // After Back the browser puts the filter's text back, and sends no input event.
  addEventListener("pageshow", () => setTimeout(() => filter.value && show(first)));
  if (rows.length >= FEWEST_ROWS_TO_FILTER) {
    table.parentNode.before(element("div", { className: "tools" }, filter, back, forward, place));
  }
  table.parentNode.after(printed);
  rowFinders.set(body, (row) => {
    filter.value = "";
    show(ROWS_A_PAGE * Math.floor(rows.indexOf(row) / ROWS_A_PAGE));
  });
  show(0);
}

document.querySelectorAll(".table:not(.fixed)").forEach(makeInteractive);

onArrival((row) => {
  if (!rowFinders.has(row.parentNode)) return;
  rowFinders.get(row.parentNode)(row);
  row.scrollIntoView({ block: "center" });
  // A row that can be chosen, as a pair can, is.
  row.onclick?.();
});
