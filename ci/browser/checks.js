// @ts-check
// What must hold of the reports that ci/test-html.sh makes. Each check comes with a way to spoil a
// report, which it must notice.
import assert from "node:assert/strict";

/**
 * @typedef {import("puppeteer-core").Page} Page
 * @typedef {{ page: Page, errors: string[], requests: string[] }} Visit
 * @typedef {object} Check
 * @property {string} name
 * @property {string[]} reports
 * @property {[string, string]} spoiler Text in the first report, and what to put in its place.
 * @property {(visit: Visit) => Promise<void>} run
 */

const ALL = ["game", "corpus", "hostile", "sparse", "nightly"];
const ALLOCATIONS = 'svg[aria-label*="allocations by frame"]';
const TIMES = 'svg[aria-label*="allocator time by frame"]';

/** @type {(page: Page, selector: string) => Promise<string[]>} */
const texts = (page, selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));

/**
 * Scrolls an element into view, and gives the point at shares of its width and height.
 * @param {Page} page
 * @param {string} selector
 */
async function pointsIn(page, selector) {
  const { x, y, width, height } = await page.$eval(selector, async (one) => {
    one.scrollIntoView({ block: "center" });
    await new Promise(requestAnimationFrame);
    return one.getBoundingClientRect().toJSON();
  });
  /** @type {(across: number, down?: number) => [number, number]} */
  const point = (across, down = 0.5) => [x + across * width, y + down * height];
  return point;
}

/** @type {Check[]} */
export const checks = [
  {
    name: "there is no console error",
    reports: ALL,
    spoiler: ["</main>", "</main><script>missing()</script>"],
    run: async ({ errors }) => assert.deepEqual(errors, []),
  },
  {
    name: "nothing but the report is requested",
    reports: ALL,
    spoiler: ["</main>", '</main><img src="missing.png">'],
    run: async ({ page, requests }) => assert.deepEqual(requests, [page.url()]),
  },
  {
    name: "every chart is drawn",
    reports: ALL,
    spoiler: ["x.place(value).toFixed(1)", "x.place(value * 0).toFixed(1)"],
    async run({ page }) {
      const areas = await page.$$eval("figure, .plot, .map, .bars", (charts) =>
        charts.map((chart) => {
          const marks = [...chart.querySelectorAll(".series path, .map path, .track i")];
          const boxes = marks.map((mark) => mark.getBoundingClientRect());
          return Math.max(0, ...boxes.map(({ width, height }) => width * Math.max(height, 1)));
        }),
      );
      assert.ok(areas.length > 0 && areas.every((area) => area > 50), `areas of ${areas}`);
    },
  },
  {
    name: "a phone need not scroll sideways",
    reports: ALL,
    spoiler: [".scroll {", ".unused {"],
    async run({ page }) {
      await page.setViewport({ width: 360, height: 700 });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    },
  },
  {
    name: "hovering reads the frame under the pointer",
    reports: ["game"],
    spoiler: ["from <= x && x <", "from <= x - 1 && x - 1 <"],
    async run({ page }) {
      await page.mouse.move(...(await pointsIn(page, `${ALLOCATIONS} .series path`))(70.5 / 100));
      assert.deepEqual(await texts(page, ".tooltip > *"), ["frame 70", "allocations", "1,500"]);
    },
  },
  {
    name: "hovering near a thin spike reads the spike",
    reports: ["corpus"],
    spoiler: ["return isThin ?", "return false ?"],
    async run({ page }) {
      await page.mouse.move(...(await pointsIn(page, `${ALLOCATIONS} .series path`))(0.004));
      assert.equal((await texts(page, ".tooltip p"))[0], "the highest of frames 0 to 1");
    },
  },
  {
    name: "hovering reads how full a page is",
    reports: ["game"],
    spoiler: ["onHover(svg, follow,", "onHover(svg, () => {},"],
    async run({ page }) {
      await page.mouse.move(...(await pointsIn(page, ".map svg"))(0.5, 0.02));
      assert.match((await texts(page, ".tooltip")).join(), /KiB of system.*\d%$/);
    },
  },
  {
    name: "dragging zooms every plot of frames, and a button zooms out",
    reports: ["game"],
    spoiler: ["plot.zoom = range", "plot.zoom = plot.box === box ? range : null"],
    async run({ page }) {
      const whole = await texts(page, `${TIMES} text.x`);
      const point = await pointsIn(page, `${ALLOCATIONS} .series path`);
      await page.mouse.move(...point(0.605));
      await page.mouse.down();
      await page.mouse.move(...point(0.795));
      await page.mouse.up();
      const frames = (await texts(page, `${TIMES} text.x`)).map(Number);
      assert.deepEqual([Math.min(...frames), Math.max(...frames)], [60, 80]);
      await page.click(`${ALLOCATIONS} + .reset`);
      assert.deepEqual(await texts(page, `${TIMES} text.x`), whole);
    },
  },
  {
    name: "the legend hides a line",
    reports: ["game"],
    spoiler: ['"delete" : "add"', '"delete" : "has"'],
    async run({ page }) {
      const lines = async () => (await page.$$('.series[data-name="arena"]')).length;
      const before = await lines();
      await page.click(".legend > button:last-of-type");
      assert.equal(await lines(), before - 1);
    },
  },
  {
    name: "a table sorts across units, both ways and back",
    reports: ["game"],
    spoiler: ["Number(cell.dataset.value)", "parseFloat(cell.textContent)"],
    async run({ page }) {
      const column = (await texts(page, ".scores th")).indexOf("peak") + 1;
      const ascending = ["900 KiB", "30.0 MiB", "2.00 GiB"];
      const figures = () => texts(page, `.scores td:nth-child(${column})`);
      for (const expected of [ascending, [...ascending].reverse(), await figures()]) {
        await page.click(`.scores th:nth-child(${column})`);
        assert.deepEqual(await figures(), expected);
      }
    },
  },
  {
    name: "the theme follows the system, and then the button",
    reports: ["game"],
    spoiler: ["color-scheme: light dark", "color-scheme: light"],
    async run({ page }) {
      const isDark = async () => {
        const colour = await page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
        return Number(colour.match(/\d+/)?.[0]) < 128;
      };
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
      assert.equal(await isDark(), true);
      await page.click(".theme");
      assert.equal(await isDark(), false);
    },
  },
  {
    name: "hostile names stay text",
    reports: ["hostile"],
    spoiler: ["&lt;mark&gt;", "<mark>"],
    async run({ page }) {
      await page.mouse.move(...(await pointsIn(page, ".plot > svg"))(0.5));
      for (const place of ["h1", ".scores", ".legend", ".tooltip", ".bars", ".map h3"]) {
        assert.match((await texts(page, place)).join(), /<\/script><mark>\\u\{202e\}/, place);
      }
      assert.equal((await page.$$("mark")).length, 0);
    },
  },
  {
    name: "no other script may run",
    reports: ["game"],
    // The policy is taken from every spoilt report, and here nothing else is.
    spoiler: ["</main>", "</main>"],
    async run({ page }) {
      const title = await page.evaluate(() => {
        document.head.appendChild(document.createElement("script")).text = "document.title = 1";
        return document.title;
      });
      assert.notEqual(title, "1");
    },
  },
];
