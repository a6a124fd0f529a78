// @ts-check
// Dragging across a plot zooms it, and with it all of that result's plots over the same axis.

/** A shorter drag is a click. */
const LEAST_DRAG_PIXELS = 8;

/** @type {Plot[]} */
const zoomable = [];

/** @param {Plot} plot */
function makeZoomable(plot) {
  const { svg } = plot;
  zoomable.push(plot);
  svg.classList.add("zoomable");
  svg.addEventListener("pointerdown", (pointer) => {
    if (pointer.button !== 0) return;
    plot.dragStart = plot.pixelOf(pointer);
    svg.setPointerCapture(pointer.pointerId);
  });
  svg.addEventListener("pointerup", (pointer) => {
    const [start, end] = [plot.dragStart, plot.pixelOf(pointer)];
    if (!plot.layout || start === null || Math.abs(end - start) < LEAST_DRAG_PIXELS) return;
    const ends = [start, end].map(proportion(plot.layout.across, plot.layout.x.range));
    const [low, high] = [Math.floor(Math.min(...ends)), Math.ceil(Math.max(...ends))];
    if (low < high) zoomTo(plot, [low, high]);
  });
  svg.addEventListener("lostpointercapture", () => (plot.dragStart = null));
  svg.addEventListener("dblclick", () => setZooms(plot, []));
  plot.reset.addEventListener("click", () => {
    setZooms(plot, []);
    svg.focus();
  });
}

/**
 * @param {Plot} plot
 * @param {Pair} range
 */
function zoomTo(plot, range) {
  if (String(range) !== String(plot.range())) setZooms(plot, [...plot.zooms, range]);
}

/**
 * A range of this length around an x, moved to lie within the plot.
 * @param {Plot} plot
 * @param {number} x
 * @param {number} length
 * @returns {Pair}
 */
function rangeAround(plot, x, length) {
  const [first, last] = plot.wholeRange();
  const low = Math.max(first, Math.min(Math.floor(x - length / 2 + 0.5), last - length));
  return [low, Math.min(last, low + length)];
}

/**
 * @param {Plot} leader
 * @param {Pair[]} zooms
 */
function setZooms({ box, data }, zooms) {
  for (const plot of zoomable) {
    if (plot.data.x.name === data.x.name && plot.box.closest("article")?.contains(box)) {
      plot.zooms = zooms;
      plot.draw();
    }
  }
  tooltip.remove();
}
