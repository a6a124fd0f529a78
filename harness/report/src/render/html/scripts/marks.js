// @ts-check
// A series: how it is drawn, and which of its points is where.

/** @param {PlotSeries} series */
function classesOf(series) {
  return `${series.ink} ${series.mark} ${series.mark === "steps" && series.is_pale ? "pale" : ""}`;
}

/**
 * The first x that a series covers, and the last.
 * @param {PlotSeries} series
 * @returns {Pair}
 */
function extentOf(series) {
  const { points } = series;
  // A dot needs room around it.
  if (series.mark === "dot") return [points[0][0] * 0.9, points[0][0] * 1.1];
  return [points[0][0], series.mark === "steps" ? series.end : points[points.length - 1][0]];
}

/**
 * Where the step of a point ends.
 * @param {PlotSeries} series
 * @param {number} index
 */
function endOf(series, index) {
  return series.points[index + 1]?.[0] ?? extentOf(series)[1];
}

/**
 * Its points as drawn: columns are shares of their sum.
 * @param {PlotSeries} series
 * @returns {Pair[]}
 */
function heightsOf({ mark, points }) {
  const sum = mark === "columns" ? points.reduce((sum, [, y]) => sum + y, 0) : 1;
  return points.map(([x, y]) => [x, y / (sum || 1)]);
}

/**
 * The heights that show in a range of x. A line also needs its points just outside.
 * @param {PlotSeries} series
 * @param {Pair} range
 */
function heightsIn(series, [low, high]) {
  /** @type {(index: number) => number} */
  const startOf = (index) => series.points[series.mark === "line" && index ? index - 1 : index][0];
  const shown = heightsOf(series).filter(
    (_, at) => endOf(series, at) >= low && startOf(at) <= high,
  );
  return shown.map(([, y]) => y);
}

/**
 * A spike may be too thin to point at. This gives the highest of the thin steps, or of a line's
 * points, that are within reach of an x, unless the step under that x is higher.
 * @param {PlotSeries} series
 * @param {number} x
 * @param {number} reach
 * @returns {Pair | undefined}
 */
function highestNear(series, x, reach) {
  const near = series.points.flatMap(([from, y], at) => {
    const to = series.mark === "steps" ? endOf(series, at) : from;
    const isThin = to - from <= reach && to >= x - reach && from <= x + reach;
    /** @type {Pair[]} */
    const found = from <= x && x < to ? [[x, y]] : isThin ? [[from, y]] : [];
    return found;
  });
  near.sort((a, b) => b[1] - a[1] || Math.abs(a[0] - x) - Math.abs(b[0] - x));
  return near[0];
}

/**
 * The index of the step under an x, or of the nearest point. It is -1 beyond the series' ends.
 * @param {PlotSeries} series
 * @param {number} x
 * @param {number} reach How far beyond the ends of a line still counts.
 */
function indexAt(series, x, reach) {
  const { mark, points } = series;
  if (mark === "steps") return points.findIndex(([from], at) => from <= x && x < endOf(series, at));
  const [first, last] = extentOf(series);
  if (x < first - reach || x > last + reach) return -1;
  const distances = points.map(([at]) => Math.abs(at - x));
  return distances.indexOf(Math.min(...distances));
}

/**
 * @param {PlotSeries} series
 * @param {Scale} x
 * @param {Scale} y
 * @param {Pair | null} slot Where x is categories: its number among the series, and their count.
 */
function drawSeries(series, x, y, slot) {
  const points = heightsOf(series);
  const floor = y.place(0);
  /** @type {(value: number) => string} */
  const across = (value) => x.place(value).toFixed(1);
  /** @type {(value: number) => string} */
  const up = (value) => y.place(value).toFixed(1);
  const group = shape("g", { class: `series ${classesOf(series)}`, "data-name": series.name });
  if (series.mark === "steps") {
    const steps = points.map(([, height], at) => `V${up(height)}H${across(endOf(series, at))}`);
    group.append(
      shape("path", { d: `M${across(points[0][0])},${floor}${steps.join("")}V${floor}` }),
    );
    // The highest step gets a dot if it is too thin to be seen.
    const top = points.reduce((best, [, y], at) => (y > points[best][1] ? at : best), 0);
    const [from, to] = [points[top][0], endOf(series, top)].map(x.place);
    const isAlone = points.filter(([, y]) => y > points[top][1] / 2).length < points.length / 20;
    if (to - from < 3 && isAlone) {
      group.append(shape("circle", { cx: (from + to) / 2, cy: up(points[top][1]) }));
    }
  } else if (series.mark === "columns" && slot) {
    const width = 0.8 / slot[1];
    const columns = points.map(([at, height]) => {
      const left = at + 0.1 + slot[0] * width;
      return `M${across(left)},${floor}V${up(height)}H${across(left + width)}V${floor}`;
    });
    group.append(shape("path", { d: columns.join("") }));
  } else {
    const places = points.map(([at, height]) => [across(slot ? at + 0.5 : at), up(height)]);
    group.append(shape("path", { d: `M${places.join("L")}` }));
    if (points.length < 12) group.append(...places.map(([cx, cy]) => shape("circle", { cx, cy })));
  }
  return group;
}
