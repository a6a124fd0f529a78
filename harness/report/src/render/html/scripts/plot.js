// @ts-check
// Charts with two axes, which follow the pointer.

const MARGINS = { top: 22, right: 14, bottom: 38, left: 62 };
/** How far from the pointer a spike, or the end of a line, is still read. */
const REACH_PIXELS = 6;

class Plot {
  svg = shape("svg", { role: "img" });
  /** What follows the pointer. */
  overlay = shape("g", { class: "overlay" });
  reset = element("button", "reset", "Zoom out");
  /** @type {Pair | null} */
  zoom = null;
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
    this.box = element("div", "plot", element("h3", "", data.title), this.svg, this.reset);
    this.svg.ariaLabel = `${data.title} ${data.y.name} by ${data.x.name || "percentile"}`;
    new ResizeObserver(() => this.draw()).observe(this.box);
    onHover(
      this.svg,
      (pointer) => this.follow(pointer),
      () => this.overlay.replaceChildren(),
    );
    if (!data.x.categories.length) makeZoomable(this);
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
      [MARGINS.left, width - MARGINS.right],
      [height - MARGINS.bottom, MARGINS.top],
    ];
    const x = horizontalScale(data.x, this.zoom ?? this.wholeRange(), across);
    const y = verticalScale(data.y, this.figures(), up);
    this.layout = { x, y, across, up };
    const shown = this.shownSeries(data);
    const marks = shown.map((series, index) =>
      drawSeries(series, x, y, data.x.categories.length ? [index, shown.length] : null),
    );
    // An inner svg clips what is zoomed out of view.
    const frame = { x: across[0], width: across[1] - across[0], height };
    const viewBox = `${frame.x} 0 ${frame.width} ${height}`;
    const clipped = shape("svg", { ...frame, viewBox }, ...marks);
    svg.replaceChildren(drawAxes(data, x, y), clipped, drawRule(data, x, y), this.overlay);
    this.overlay.replaceChildren();
    this.reset.hidden = !this.zoom;
  }

  /** What the y axis must hold. A rule far above the rest would flatten it. */
  figures() {
    const { rule, y } = this.data;
    const series = this.sameScale.flatMap((data) => this.shownSeries(data));
    const figures = series.flatMap((one) => heightsIn(one, this.zoom ?? [0, Infinity]));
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
    const { x, y, across, up } = this.layout;
    const pixel = this.pixelOf(pointer);
    const valueAt = proportion(across, x.range);
    const category = this.data.x.categories[Math.floor(valueAt(pixel))];
    const reach = category ? 0 : valueAt(REACH_PIXELS) - valueAt(0);
    const shown = this.shownSeries(this.data);
    const front = shown.at(-1);
    if (!front) return;
    const at = category ? Math.floor(valueAt(pixel)) : snapped(front, valueAt(pixel), reach);
    const readings = shown
      .map((series) => ({ series, index: indexAt(series, at, reach) }))
      .filter(({ index }) => index >= 0);
    // Lines are listed in the order in which they lie.
    if (readings.some(({ series }) => series.mark === "line")) {
      readings.sort((a, b) => b.series.points[b.index][1] - a.series.points[a.index][1]);
    }

    const [from, to] = category ? [at, at + 1].map(x.place) : [this.dragStart ?? pixel, pixel];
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
    showTooltip(
      pointer,
      heading,
      readings.map((one) => describeReading(this.data.y, one)),
    );
  }
}
