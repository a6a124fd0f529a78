// @ts-check
// Sorts tables by the values behind their figures, and draws those values in the scores.

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @param {HTMLTableCellElement} cell */
function valueIn(cell) {
  return Number(cell.dataset.value);
}

/**
 * Cells with no figure come last, in either direction.
 * @param {HTMLTableCellElement} a
 * @param {HTMLTableCellElement} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
  const [isText, isOtherText] = [a, b].map((cell) => Number(Number.isNaN(valueIn(cell))));
  if (isText !== isOtherText) return isText - isOtherText;
  return direction * (isText ? byName(a.textContent, b.textContent) : valueIn(a) - valueIn(b));
}

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headers = [...table.rows[0].cells];
  if (rows.length < 2) return;
  headers.forEach((header) => {
    const button = element("button", "", ...header.childNodes);
    button.title = "Sort";
    header.append(button);
    header.addEventListener("click", () => {
      // A third click brings back the first order.
      const order = { ascending: "descending", descending: null, none: "ascending" };
      const next = order[/** @type {keyof order} */ (header.ariaSort ?? "none")];
      headers.forEach((other) => (other.ariaSort = other === header ? next : null));
      const direction = next === "ascending" ? 1 : -1;
      const sorted = [...rows].sort((a, b) =>
        compareCells(a.cells[header.cellIndex], b.cells[header.cellIndex], direction),
      );
      body.append(...(next ? sorted : rows));
    });
  });
}

/** @param {HTMLTableElement} table */
function drawMeters(table) {
  const rows = [...table.tBodies[0].rows];
  for (const { cellIndex } of table.rows[0].cells) {
    const cells = rows.map((row) => row.cells[cellIndex]).filter((cell) => valueIn(cell) > 0);
    const most = Math.max(...cells.map(valueIn));
    for (const cell of cells) cell.style.setProperty("--share", String(valueIn(cell) / most));
  }
}

/**
 * On a phone, the deciding column comes right after those that name the row.
 * @param {HTMLTableElement} table
 */
function bringDecidingForward(table) {
  const headers = [...table.rows[0].cells];
  const own = headers.findIndex((header) => header.matches(".deciding"));
  const first = headers.findIndex((header) => !header.matches(".text"));
  if (first < 0 || own <= first) return;
  const phone = matchMedia("(max-width: 44rem)");
  const arrange = () => {
    const [from, to] = [headers[own].cellIndex, phone.matches ? first : own];
    for (const { cells } of table.rows) {
      if (from !== to) cells[to][from < to ? "after" : "before"](cells[from]);
    }
  };
  arrange();
  phone.addEventListener("change", arrange);
}
