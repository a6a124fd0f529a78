// @ts-check
// Plots side by side, under the legend and the buttons that they share.

/** @param {PlotData[]} all */
function drawPlots(all) {
  /** @type {Set<string>} */
  const hidden = new Set();
  const plots = all.map((data) => new Plot(data, all, hidden));
  const redraw = () => plots.forEach((plot) => plot.draw());
  const series = all.flatMap((data) => data.series);
  const keys = distinct(series).map((one) => {
    const hasManyInks = series.some(({ name, ink }) => name === one.name && ink !== one.ink);
    const ink = classesOf(hasManyInks ? { ...one, ink: "ink-live" } : one);
    const key = toggle(keyed({ name: one.name, ink }), true, (isOn) => {
      hidden[isOn ? "delete" : "add"](one.name);
      redraw();
    });
    key.title = "Hide or show";
    const pickOut = () => spotlight(plots, hidden.has(one.name) ? null : one.name);
    for (const type of ["pointerenter", "focus"]) key.addEventListener(type, pickOut);
    for (const type of ["pointerleave", "blur"]) {
      key.addEventListener(type, () => spotlight(plots, null));
    }
    return key;
  });
  const scale = toggle(["log scale"], all[0].y.is_log, (isOn) => {
    all.forEach(({ y }) => (y.is_log = isOn));
    redraw();
  });
  const rules = keyOfRule(all[0].rule, all[0].y.unit).map((key) =>
    element("span", "", ...keyed(key)),
  );
  const isZoomable = !all[0].x.categories.length;
  const keysHelp = `← → read, ↑ highest${isZoomable ? ", + zoom, Esc back" : ""}`;
  const tools = [element("span", "keys", keysHelp), ...(isZoomable ? ["drag to zoom", scale] : [])];
  return [
    element("div", "legend", ...keys, ...rules, element("small", "tools", ...tools)),
    element("div", "plots", ...plots.map((plot) => plot.box)),
  ];
}

/**
 * @param {(Node | string)[]} label
 * @param {boolean} isOn
 * @param {(isOn: boolean) => void} changed
 */
function toggle(label, isOn, changed) {
  const button = element("button", "", ...label);
  button.ariaPressed = String(isOn);
  button.addEventListener("click", () => {
    isOn = !isOn;
    button.ariaPressed = String(isOn);
    changed(isOn);
  });
  return button;
}

/**
 * Dims every other series, so that one can be picked out whatever its colour.
 * @param {Plot[]} plots
 * @param {string | null} name
 */
function spotlight(plots, name) {
  for (const series of plots.flatMap(({ svg }) => [...svg.querySelectorAll(".series")])) {
    series.classList.toggle("dimmed", name !== null && series.getAttribute("data-name") !== name);
  }
}
