// @ts-check
// The words on a plot: its axes, its rule, and what the pointer reads.

/** @typedef {{ series: PlotSeries, index: number }} Reading */

/**
 * @param {PlotData} data
 * @param {Scale} x
 * @param {Scale} y
 */
function drawAxes(data, x, y) {
  const [left, right] = x.range.map(x.place);
  const [bottom, top] = y.range.map(y.place);
  const edge = left - INSET_PIXELS;
  const rows = y.ticks.flatMap((tick) => [
    shape("path", { d: `M${edge},${y.place(tick)}H${right}` }),
    shape("text", { class: "y", x: edge - 6, y: y.place(tick) + 4 }, showRound(tick, data.y.unit)),
  ]);
  const columns = x.ticks.flatMap((tick) => {
    const category = data.x.categories[tick];
    const at = x.place(category ? tick + 0.5 : tick);
    const label = category ? category[0] : show(tick, data.x.unit);
    const isCutOff =
      !category && at + (CHARACTER_PIXELS * label.length) / 2 > right + MARGINS.right;
    const stub = shape("path", { class: "base", d: `M${at},${bottom}v4` });
    return isCutOff ? [stub] : [stub, shape("text", { class: "x", x: at, y: bottom + 17 }, label)];
  });
  return shape(
    "g",
    { class: "axes" },
    ...rows,
    ...columns,
    shape("path", { class: "base", d: `M${edge},${bottom}H${right}` }),
    shape("text", { class: "name", x: edge, y: top - 9 }, data.y.name),
    shape("text", { class: "name end", x: right, y: bottom + 34 }, data.x.name),
  );
}

/**
 * @param {PlotData} data
 * @param {Scale} x
 * @param {Scale} y
 */
function drawRule({ rule }, x, y) {
  const group = shape("g", { class: "rule" });
  if (!rule) return group;
  const [left, right] = x.range.map(x.place);
  const middle = (left + right) / 2;
  group.append(
    rule.value <= y.range[1]
      ? shape("path", { d: `M${left},${y.place(rule.value)}H${right}` })
      : shape("text", { x: middle, y: y.place(y.range[1]) - 9 }, `↑ ${rule.name} far above`),
  );
  return group;
}

/**
 * @param {ReferenceLine | null} rule
 * @param {Unit} unit
 * @returns {Key[]}
 */
function keyOfRule(rule, unit) {
  return rule ? [{ name: `${rule.name} ${showRound(rule.value, unit)}`, ink: "limit" }] : [];
}

/**
 * Steps stand for known stretches of x. Lines have only their nearest points.
 * @param {Axis} axis
 * @param {Reading[]} readings
 * @param {number} at
 */
function describePlace({ name, unit }, readings, at) {
  if (
    !readings.length ||
    readings.some(({ series }) => series.mark === "line" || series.mark === "dot")
  ) {
    return `near ${name} ${show(at, unit)}`;
  }
  // Each figure is the highest of its own step, and so of no more than all those steps together.
  const first = Math.min(...readings.map(({ series, index }) => series.points[index][0]));
  const last = Math.max(...readings.map(({ series, index }) => endOf(series, index) - 1));
  return first === last
    ? `${name} ${show(first, unit)}`
    : `the highest of ${name}s ${show(first, unit)} to ${show(last, unit)}`;
}

/**
 * @param {Axis} axis
 * @param {Reading} reading
 */
function describeReading({ unit }, { series, index }) {
  const height = show(heightsOf(series)[index][1], unit);
  const figure =
    series.mark === "columns"
      ? `${show(series.points[index][1], series.unit)} (${height})`
      : height;
  return { name: series.name, ink: classesOf(series), figure };
}
