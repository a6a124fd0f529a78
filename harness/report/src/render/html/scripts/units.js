// @ts-check
// Figures as the tables show them.

const UNITS = {
  bytes: { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB"] },
  nanoseconds: { step: 1000, names: ["ns", "µs", "ms", "s"] },
};

/** @param {number} number */
function threeDigits(number) {
  return number.toFixed(Number(number < 99.95) + Number(number < 9.995));
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
function show(value, unit) {
  if (unit === null) return `${(value * 100).toFixed(Math.abs(value) < 0.0995 ? 1 : 0)}%`;
  if (unit === "count") return Math.round(value).toLocaleString("en");
  const { step, names } = UNITS[unit];
  let power = 0;
  while (value / step ** power >= step - 0.5 && power + 1 < names.length) power++;
  return `${power === 0 ? Math.round(value) : threeDigits(value / step ** power)} ${names[power]}`;
}

/**
 * A round figure, without the zeros that say nothing.
 * @param {number} value
 * @param {Unit} unit
 */
function showRound(value, unit) {
  return value === 0 ? "0" : show(value, unit).replace(/\.0+\b|(\.\d)0\b/, "$1");
}
