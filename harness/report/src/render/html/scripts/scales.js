// @ts-check
// From figures to pixels, and the round figures to label.

/** @typedef {{ range: Pair, ticks: number[], place: (value: number) => number }} Scale */

const CHARACTER_PIXELS = 6.3;

/**
 * Takes one range to another, in proportion.
 * @param {Pair} from
 * @param {Pair} to
 * @returns {(value: number) => number}
 */
function proportion([low, high], [start, end]) {
  return (value) => start + ((value - low) / (high - low)) * (end - start);
}

/**
 * The least round step that is at least this long. Sizes step by powers of two.
 * @param {number} least
 * @param {Unit} unit
 */
function roundStep(least, unit) {
  const wanted = unit === null ? least : Math.max(least, 1);
  if (unit === "bytes") return 2 ** Math.ceil(Math.log2(wanted));
  const decade = 10 ** Math.floor(Math.log10(wanted));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= wanted) ?? 10);
}

/**
 * @param {Pair} range
 * @param {number} step
 */
function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

/**
 * @param {Axis} axis
 * @param {Pair} range
 * @param {Pair} pixels
 * @returns {Scale}
 */
function horizontalScale({ categories, unit }, range, pixels) {
  const labels = categories.length ? categories.map(([short]) => short) : [show(range[1], unit)];
  const [longest, next = longest] = labels.map(({ length }) => length).sort((a, b) => b - a);
  const labelPixels = (CHARACTER_PIXELS * (longest + next)) / 2;
  const perPixel = (range[1] - range[0]) / (pixels[1] - pixels[0]);
  const every = Math.ceil((labelPixels + 3) * perPixel);
  // Categories are skipped from the end, since the last may be unlike the others.
  const ticks = categories.length
    ? [...categories.keys()].filter((index) => (categories.length - 1 - index) % every === 0)
    : multiples(range, roundStep((labelPixels + 45) * perPixel, unit));
  return { range, ticks, place: proportion(range, pixels) };
}

/**
 * From 0, or on a log scale from the round power below the least figure. Those of sizes are of two.
 * @param {Axis} axis
 * @param {number[]} figures
 * @param {Pair} pixels
 * @returns {Scale}
 */
function verticalScale({ is_log, unit }, figures, pixels) {
  const highest = figures.reduce((a, b) => Math.max(a, b), 0) || 1;
  if (!is_log) {
    const step = roundStep(highest / 7, unit);
    /** @type {Pair} */
    const range = [0, Math.max(highest * 1.04, step)];
    return { range, ticks: multiples(range, step), place: proportion(range, pixels) };
  }
  // Figures a million times smaller than the highest would only squeeze the rest.
  const lowest = figures.reduce(
    (least, it) => (it > highest / 1e6 ? Math.min(least, it) : least),
    highest,
  );
  const base = unit === "bytes" ? 2 : 10;
  /** @type {(value: number) => number} */
  const log = unit === "bytes" ? Math.log2 : Math.log10;
  // The bottom is below the least figure, so that a bar of 1 is told from one of 0.
  const low = Math.max(Math.ceil(log(lowest)) - 1, log(0.5));
  const high = Math.max(log(highest * 1.4), low + 1);
  const place = proportion([low, high], pixels);
  // Each of these divides 10, so that 1 KiB and 1 MiB are among the labels.
  const step = [1, 2, 5].find((powers) => (high - low) / powers <= 9) ?? 10;
  return {
    range: [base ** low, base ** high],
    ticks: multiples([Math.max(low, 0), high], step).map((power) => base ** power),
    place: (value) => place(Math.max(log(value), low)),
  };
}
