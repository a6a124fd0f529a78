// @ts-check
// Charts with two axes, which read their figures at the pointer or at a cursor.

const MARGINS = { top: 22, right: 14, bottom: 38, left: 62 };
/** How far from the pointer a spike, or the end of a line, is still read. */
const REACH_PIXELS = 6;
/** Keeps a spike at the first x clear of the labels and of the edge. */
const INSET_PIXELS = 8;

class Plot {
  svg = shape("svg", {});
  /** What follows the pointer. */
  overlay = shape("g", { class: "overlay" });
  reset = element("button", "reset", "Zoom out");
  /** @type {Pair[]} Each zoom so far, the latest last. */
  zooms = [];
  /** @type {number | null} The x that the keyboard is at. */
  cursor = null;
  /** @type {number | null} The pixel at which a drag began. */
  dragStart = null;
  /** @type {{ x: Scale, y: Scale, across: Pair, up: Pair } | undefined} */
  layout;

  /**
   * @param {PlotData} data
   * @param {PlotData[]} neighbours Those in the same chart.
   * @param {Set<string>} hidden The names of the series that are switched off.
   */
  constructor(data, neighbours, hidden) {
    this.data = data;
    this.hidden = hidden;
    this.sameScale = neighbours.filter(({ y }) => y.name === data.y.name);
    const title = data.title ? [element("h3", "", data.title)] : [];
    this.box = element("div", "plot", ...title, this.svg, this.reset);
    new ResizeObserver(() => this.draw()).observe(this.box);
    onHover(
      this.svg,
      (pointer) => this.follow(pointer),
      () => this.overlay.replaceChildren(),
    );
    if (!data.x.categories.length) makeZoomable(this);
    offerKeys(this);
  }

  /** The range of x that is in view. */
  range() {
    return this.zooms.at(-1) ?? this.wholeRange();
  }

  /** @returns {Pair} */
  wholeRange() {
    if (this.data.x.categories.length) return [0, this.data.x.categories.length];
    const ends = this.data.series.flatMap(extentOf);
    const low = Math.min(...ends);
    return [low, Math.max(...ends, low + 1, low * (1 + 1e-9))];
  }

  /** @param {PlotData} data */
  shownSeries({ series }) {
    return series.filter(({ name }) => !this.hidden.has(name));
  }

  draw() {
    const { data, svg } = this;
    const { width, height } = svg.getBoundingClientRect();
    if (width <= MARGINS.left + MARGINS.right) return;
    /** @type {[Pair, Pair]} */
    const [across, up] = [
      [MARGINS.left + INSET_PIXELS, width - MARGINS.right],
      [height - MARGINS.bottom, MARGINS.top],
    ];
    const x = horizontalScale(data.x, this.range(), across);
    const y = verticalScale(data.y, this.figures(), up);
    this.layout = { x, y, across, up };
    const shown = this.shownSeries(data);
    const marks = shown.map((series, index) =>
      drawSeries(series, x, y, data.x.categories.length ? [index, shown.length] : null),
    );
    // An inner svg clips what is zoomed out of view.
    const spare = this.zooms.length ? 0 : INSET_PIXELS;
    const frame = { x: across[0] - spare, width: across[1] - across[0] + 2 * spare, height };
    const viewBox = `${frame.x} 0 ${frame.width} ${height}`;
    const clipped = shape("svg", { ...frame, viewBox }, ...marks);
    svg.replaceChildren(drawAxes(data, x, y), clipped, drawRule(data, x, y), this.overlay);
    this.overlay.replaceChildren();
    this.reset.hidden = !this.zooms.length;
  }

  /** What the y axis must hold. A rule far above the rest would flatten it. */
  figures() {
    const { rule, y } = this.data;
    const series = this.sameScale.flatMap((data) => this.shownSeries(data));
    const figures = series.flatMap((one) => heightsIn(one, this.zooms.at(-1) ?? [0, Infinity]));
    const reach = y.is_log ? 1000 : 3;
    return rule && figures.some((it) => it * reach > rule.value)
      ? [...figures, rule.value]
      : figures;
  }

  /** @param {PointerEvent} pointer */
  pixelOf({ clientX }) {
    const [left, right] = this.layout?.across ?? [0, 0];
    return Math.min(Math.max(clientX - this.svg.getBoundingClientRect().left, left), right - 0.01);
  }

  /** @param {PointerEvent} pointer */
  follow(pointer) {
    if (!this.layout) return;
    const { x, y, across } = this.layout;
    const valueAt = proportion(across, x.range);
    const pointed = valueAt(this.pixelOf(pointer));
    if (this.data.x.categories.length) return this.read(Math.floor(pointed), pointer);
    const reach = valueAt(REACH_PIXELS) - valueAt(0);
    const tops = this.shownSeries(this.data).flatMap((series) => {
      const top = highestNear(series, pointed, reach);
      return top ? [top] : [];
    });
    // The pointer is on the lowest series that reaches up to it, or else above them all.
    const height = pointer.clientY - this.svg.getBoundingClientRect().top;
    tops.sort((a, b) => a[1] - b[1]);
    const top = tops.find(([, value]) => y.place(value) <= height + REACH_PIXELS) ?? tops.at(-1);
    this.read(top?.[0] ?? pointed, pointer);
  }

  /**
   * Marks an x, and shows each series' figure there.
   * @param {number} at
   * @param {PointerEvent} [pointer]
   */
  read(at, pointer) {
    if (!this.layout) return;
    const { x, y, across, up } = this.layout;
    const category = this.data.x.categories[at];
    const reach = category
      ? 0
      : (REACH_PIXELS * (x.range[1] - x.range[0])) / (across[1] - across[0]);
    const shown = this.shownSeries(this.data);
    if (!shown.length) return;
    const readings = shown
      .map((series) => ({ series, index: indexAt(series, at, reach) }))
      .filter(({ index }) => index >= 0);
    // Lines are listed in the order in which they lie.
    if (readings.some(({ series }) => series.mark === "line")) {
      readings.sort((a, b) => b.series.points[b.index][1] - a.series.points[a.index][1]);
    }

    const step = readings.find(({ series }) => series.mark === "steps");
    const isLine = readings.some(({ series }) => series.mark === "line");
    const marked =
      step && !isLine
        ? [step.series.points[step.index][0], endOf(step.series, step.index)]
        : [at, category ? at + 1 : at];
    const [from, to] =
      pointer && this.dragStart !== null
        ? [this.dragStart, this.pixelOf(pointer)]
        : marked.map((value) => clamp(x.place(value), across));
    const band = { x: Math.min(from, to), y: up[1], height: up[0] - up[1] };
    const dots = readings.flatMap(({ series, index }) => {
      const [cx, cy] = [x.place(series.points[index][0]), y.place(series.points[index][1])];
      const isDotted = !category && series.mark === "line" && cx >= across[0] && cx <= across[1];
      return isDotted ? [shape("circle", { class: series.ink, cx, cy })] : [];
    });
    this.overlay.replaceChildren(
      shape("rect", { ...band, width: Math.abs(to - from) || 1 }),
      ...dots,
    );
    const heading = category ? category[1] : describePlace(this.data.x, readings, at);
    const { left, top } = this.svg.getBoundingClientRect();
    showTooltip(
      pointer ?? { clientX: left + to, clientY: top + up[1] },
      heading,
      readings.map((one) => describeReading(this.data.y, one)),
    );
  }
}
