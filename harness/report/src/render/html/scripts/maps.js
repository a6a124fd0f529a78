// @ts-check
// A square for each few pages of a heap, shaded by how full they are.

const MAP_COLUMNS = 48;

const SHADES = [
  { least: 90, name: "90% full or more", ink: "ink-fill-4" },
  { least: 75, name: "75 to 90%", ink: "ink-fill-3" },
  { least: 50, name: "50 to 75%", ink: "ink-fill-2" },
  { least: 25, name: "25 to 50%", ink: "ink-fill-1" },
  { least: 0, name: "under 25%", ink: "ink-fill-0" },
  { least: -1, name: "no live block", ink: "ink-retained" },
];

/** @param {MapsData} data */
function drawMaps({ cell_bytes, maps }) {
  return [legend(SHADES), element("div", "maps", ...maps.map((map) => drawMap(map, cell_bytes)))];
}

/**
 * @param {PageMap} map
 * @param {number} cellBytes
 */
function drawMap({ label, ink, summary, percents, retained }, cellBytes) {
  const cells = [...percents, ...Array.from({ length: retained }, () => -1)];
  const shades = cells.map((percent) => SHADES.findIndex(({ least }) => percent >= least));
  /** @type {(index: number) => string} */
  const square = (index) =>
    `M${index % MAP_COLUMNS},${Math.floor(index / MAP_COLUMNS)}h.86v.86h-.86z`;
  const paths = SHADES.map(({ ink }, shade) => {
    const squares = shades.map((own, index) => (own === shade ? square(index) : ""));
    return shape("path", { class: ink, d: squares.join("") });
  });
  const outline = shape("path", { class: "outline" });
  const viewBox = `0 0 ${MAP_COLUMNS} ${Math.ceil(cells.length / MAP_COLUMNS) || 1}`;
  const svg = shape("svg", { viewBox }, ...paths, outline);

  /** @type {(index: number, place: Place) => void} */
  const read = (index, place) => {
    const shade = SHADES[shades[index]];
    outline.setAttribute("d", shade ? square(index) : "");
    if (!shade) return tooltip.remove();
    const reading =
      cells[index] < 0
        ? { name: "retained, or metadata", figure: "" }
        : { name: "live and touched", figure: `${cells[index]}%` };
    showTooltip(place, `${showRound(cellBytes, "bytes")} of ${label}`, [{ ...shade, ...reading }]);
  };
  /** @param {PointerEvent} pointer */
  const follow = (pointer) => {
    const { left, top, width } = svg.getBoundingClientRect();
    const offsets = [pointer.clientX - left, pointer.clientY - top];
    const [column, row] = offsets.map((offset) => Math.floor((offset / width) * MAP_COLUMNS));
    read(row * MAP_COLUMNS + column, pointer);
  };
  onHover(svg, follow, () => outline.removeAttribute("d"));

  let cursor = -1;
  /** @type {(step: number) => () => void} */
  const move = (step) => () => {
    cursor = cursor < 0 ? 0 : clamp(cursor + step, [0, cells.length - 1]);
    outline.setAttribute("d", square(cursor));
    const { right, bottom } = outline.getBoundingClientRect();
    read(cursor, { clientX: right, clientY: bottom });
  };
  onKeys(svg, `the pages of ${label}`, {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    ArrowUp: move(-MAP_COLUMNS),
    ArrowDown: move(MAP_COLUMNS),
    Escape: () => tooltip.remove(),
  });
  const title = element("h3", "", ...keyed({ name: label, ink }));
  return element("div", "map", title, element("p", "", summary), svg);
}
