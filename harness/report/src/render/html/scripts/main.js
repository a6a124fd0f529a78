// @ts-check
// Brings the page to life. The files of this folder are joined into one script, with this one last.

/** @param {ChartData} chart */
function drawChart(chart) {
  switch (chart.kind) {
    case "plots":
      return drawPlots(chart.plots);
    case "bars":
      return drawBars(chart);
    case "maps":
      return drawMaps(chart);
  }
}

/** @param {Element} button */
function offerThemes(button) {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)");
  button.removeAttribute("hidden");
  button.addEventListener("click", () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : preferred.matches;
    dataset.theme = isDark ? "light" : "dark";
  });
}

for (const figure of document.querySelectorAll("figure")) {
  figure.append(...drawChart(JSON.parse(figure.dataset.chart ?? "")));
}
for (const table of document.querySelectorAll("table")) {
  makeSortable(table);
  if (table.matches(".scores")) drawMeters(table);
}
document.querySelectorAll(".theme").forEach(offerThemes);
addEventListener("scroll", () => tooltip.remove());
addEventListener("pointerdown", () => tooltip.remove(), { capture: true });
