// @ts-check
// A plot by keyboard: a cursor that goes from point to point, and zooming around it.

/** Zooming in stops at this many frames, events or other units of x. */
const LEAST_ZOOM = 4;

/** @param {Plot} plot */
function offerKeys(plot) {
  const { data } = plot;
  const points = () => plot.shownSeries(data).flatMap(heightsOf);
  const stops = () => [...new Set(points().map(([x]) => x))].sort((a, b) => a - b);
  const length = () => plot.range()[1] - plot.range()[0];
  const pointsInView = () => points().filter(([x]) => isInView(plot, x));
  const here = () =>
    plot.cursor !== null && isInView(plot, plot.cursor) ? plot.cursor : undefined;
  const firstInView = () => stops().find((x) => isInView(plot, x)) ?? plot.range()[0];

  /** @type {(direction: number) => (press: KeyboardEvent) => void} */
  const move = (direction) => (press) => {
    const [all, from] = [stops(), here()];
    if (from === undefined) return moveCursor(plot, firstInView());
    const index = all.findLastIndex((x) => x <= from) + direction * (press.shiftKey ? 10 : 1);
    moveCursor(plot, all[clamp(index, [0, all.length - 1])]);
  };
  /** @type {(zoom: (x: number) => void) => () => void} */
  const zooming = (zoom) => () => {
    if (data.x.categories.length) return tooltip.remove();
    const x = here() ?? firstInView();
    zoom(x);
    if (isInView(plot, x)) moveCursor(plot, x);
  };
  const zoomIn = zooming((x) =>
    zoomTo(plot, rangeAround(plot, x, Math.max(LEAST_ZOOM, Math.ceil(length() / 4)))),
  );
  const zoomOut = zooming((x) => {
    const range = rangeAround(plot, x, length() * 4);
    if (String(range) === String(plot.wholeRange())) setZooms(plot, []);
    else zoomTo(plot, range);
  });
  onKeys(plot.svg, `${data.title} ${data.y.name} by ${data.x.name || "percentile"}`, {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    ArrowUp: () => moveCursor(plot, pointsInView().sort((a, b) => b[1] - a[1])[0]?.[0]),
    Home: () => moveCursor(plot, stops()[0]),
    End: () => moveCursor(plot, stops().at(-1)),
    Enter: zoomIn,
    "+": zoomIn,
    "=": zoomIn,
    "-": zoomOut,
    Escape: zooming(() => setZooms(plot, plot.zooms.slice(0, -1))),
  });
  plot.svg.addEventListener("blur", () => plot.overlay.replaceChildren());
}

/**
 * @param {Plot} plot
 * @param {number} x
 */
function isInView(plot, x) {
  const [low, high] = plot.range();
  return low <= x && (x < high || (x === high && high === plot.wholeRange()[1]));
}

/**
 * A zoomed plot follows its cursor.
 * @param {Plot} plot
 * @param {number | undefined} x
 */
function moveCursor(plot, x) {
  if (x === undefined) return;
  if (!isInView(plot, x)) {
    const [low, high] = plot.range();
    setZooms(plot, [...plot.zooms.slice(0, -1), rangeAround(plot, x, high - low)]);
  }
  plot.cursor = x;
  plot.read(x);
}
