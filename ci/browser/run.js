// @ts-check
// Runs each check on the reports in the current folder, and then on one that was spoilt for it.
import assert, { AssertionError } from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { checks } from "./checks.js";

const browser = await puppeteer.launch({
  executablePath: process.argv[2],
  pipe: true,
  // Chromium's sandbox refuses root, as which CI may run.
  args: ["--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
const page = await browser.newPage();
/** @type {import("./checks.js").Visit} */
const visit = { page, errors: [], requests: [] };
page.on("pageerror", (error) => void visit.errors.push(String(error)));
page.on("console", (message) => void visit.errors.push(message.text()));
page.on("request", (request) => void visit.requests.push(request.url()));
const tally = { passed: 0, failed: 0 };

/**
 * Opens a file afresh, and gives what a check then throws, if anything.
 * @param {import("./checks.js").Check} check
 * @param {string} file
 */
async function complaintOf(check, file) {
  await page.setViewport({ width: 1400, height: 900 });
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "light" }]);
  visit.errors = [];
  visit.requests = [];
  await page.goto(pathToFileURL(file).href);
  // The plots are drawn once they have been laid out.
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  return check.run(visit).catch((error) => error);
}

/**
 * @param {string} description
 * @param {unknown} complaint
 */
function judge(description, complaint) {
  tally[complaint ? "failed" : "passed"]++;
  console.log(complaint ? `FAILED  ${description}\n${complaint}` : `ok      ${description}`);
}

for (const check of checks) {
  for (const report of check.reports) {
    judge(`${check.name}: ${report}`, await complaintOf(check, `${report}.html`));
  }
  const [sound, spoilt] = check.spoiler;
  const html = readFileSync(`${check.reports[0]}.html`, "utf8");
  assert.ok(html.includes(sound), `the report no longer has ${sound}`);
  // The policy would refuse a changed script, and every check would fail for that alone.
  const unguarded = html.replace(/<meta http-equiv="Content-Security-Policy"[^>]*>/, "");
  writeFileSync("spoilt.html", unguarded.replaceAll(sound, spoilt));
  const complaint = await complaintOf(check, "spoilt.html");
  judge("  and it can fail", !(complaint instanceof AssertionError) && (complaint ?? "it passed"));
}
await browser.close();
console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed ? 1 : 0;
