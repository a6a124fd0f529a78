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
    case "flames":
      return new FlameChart(chart).parts();
  }
}

for (const figure of document.querySelectorAll("figure")) {
  figure.append(...drawChart(JSON.parse(figure.dataset.chart ?? "")));
}
for (const table of document.querySelectorAll("table")) {
  makeSortable(table);
  bringDecidingForward(table);
  if (table.matches(".scores")) drawMeters(table);
}
document.querySelectorAll(".theme").forEach(offerThemes);
document.querySelectorAll(".scroll, pre").forEach(watchOverflow);
for (const button of document.querySelectorAll("button")) {
  if (button.matches(".frame")) linkFrame(button);
}
for (const details of document.querySelectorAll("details")) {
  if (details.matches(".site")) linkSite(details);
  if (details.matches(".contents")) foldContents(details);
}
addEventListener("pointerdown", () => tooltip.remove(), { capture: true });
