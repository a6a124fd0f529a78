// @ts-check
// Leads from a table's rows to the charts of the same result.

/** A frame is shown with this many on each side, for which the result has exact figures. */
const FRAMES_AROUND = 8;

/** @param {Element} within */
function flamesBeside(within) {
  return flameCharts.filter(({ view }) => view.closest("article")?.contains(within));
}

/** @param {HTMLElement} button */
function linkFrame(button) {
  const frame = Number(button.dataset.frame);
  const row = button.closest("tr");
  row?.classList.add("linked");
  row?.addEventListener("click", () => {
    for (const chart of flamesBeside(button)) {
      const index = chart.data.graphs.findIndex((graph) => graph.frame === frame);
      if (index >= 0) chart.show(index);
    }
    const plots = zoomable.filter(
      ({ data, box }) => data.x.name === "frame" && box.closest("article")?.contains(button),
    );
    const plot = plots.find(({ data }) => data.title === button.dataset.plot) ?? plots[0];
    if (!plot) return;
    zoomTo(plot, rangeAround(plot, frame, 2 * FRAMES_AROUND + 1));
    plot.box.scrollIntoView({ block: "nearest" });
    plot.svg.focus({ preventScroll: true });
    moveCursor(plot, frame);
    speakTooltip();
  });
}

/** @param {HTMLDetailsElement} site */
function linkSite(site) {
  const name = site.dataset.function ?? "";
  site.addEventListener("toggle", () => {
    for (const chart of flamesBeside(site)) {
      if (site.open || chart.search.value === name) chart.find(site.open ? name : "");
    }
  });
}
