// @ts-check
// Bars that lie on their sides, each in parts.

/** @param {BarsData} data */
function drawBars({ unit, bars, rule }) {
  const sums = bars.map(({ segments }) => segments.reduce((sum, { value }) => sum + value, 0));
  const low = Math.min(0, ...sums);
  const length = Math.max(0, ...sums, rule?.value ?? 0) - low || 1;
  /** @type {(value: number) => string} */
  const percent = (value) => `${(100 * Math.abs(value)) / length}%`;
  /** @type {(classes: string, value: number) => HTMLElement} */
  const line = (classes, value) => {
    const made = element("u", classes);
    made.style.left = percent(value - low);
    return made;
  };

  const rows = bars.map(({ label, segments, total }, index) => {
    const track = element("div", "track");
    for (const { ink, value } of segments) {
      track.appendChild(element("i", ink)).style.width = percent(value);
    }
    track
      .querySelector("i")
      ?.style.setProperty("margin-left", percent(Math.min(sums[index], 0) - low));
    if (low < 0) track.append(line("zero", 0));
    if (rule) track.append(line("limit", rule.value));
    const row = element("div", "bar", element("span", "", label), track, element("b", "", total));
    const parts = segments.map((part) => ({ ...part, figure: show(part.value, unit) }));
    onHover(row, (pointer) => showTooltip(pointer, label, parts));
    return { row, label, parts };
  });
  const chart = element("div", "bars", ...rows.map(({ row }) => row));
  let current = -1;
  /** @type {(step: number) => () => void} */
  const move = (step) => () => {
    current = clamp(current + step, [0, rows.length - 1]);
    const { row, label, parts } = rows[current];
    const { left, width, top, height } = row.getBoundingClientRect();
    showTooltip({ clientX: left + width / 2, clientY: top + height / 2 }, label, parts);
  };
  onKeys(chart, `bars for ${bars.map(({ label }) => label).join(", ")}`, {
    ArrowUp: move(-1),
    ArrowDown: move(1),
    Escape: () => tooltip.remove(),
  });
  const keys = [...bars.flatMap(({ segments }) => segments), ...keyOfRule(rule, unit)];
  return [legend(keys), chart];
}
