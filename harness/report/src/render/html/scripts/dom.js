// @ts-check
// Makes elements. Names only ever become text nodes, so none can be taken for markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {Key} key */
function keyed({ name, ink }) {
  return [element("i", `swatch ${ink}`), name];
}

/**
 * The first of each name.
 * @template {Key} Item
 * @param {Item[]} keys
 */
function distinct(keys) {
  return keys.filter((key, index) => keys.findIndex(({ name }) => name === key.name) === index);
}

/** @param {Key[]} keys */
function legend(keys) {
  return element(
    "div",
    "legend",
    ...distinct(keys).map((key) => element("span", "", ...keyed(key))),
  );
}

const tooltip = element("div", "tooltip");

/**
 * @param {Place} place
 * @param {string} heading
 * @param {(Key & { figure: string })[]} rows
 */
function showTooltip({ clientX, clientY }, heading, rows) {
  const gap = 16;
  const cells = rows.flatMap((row) => [
    element("span", "", ...keyed(row)),
    element("b", "", row.figure),
  ]);
  tooltip.replaceChildren(element("p", "", heading), ...cells);
  document.querySelector("main")?.append(tooltip);
  /** @type {(at: number, size: number, room: number) => number} */
  const beside = (at, size, room) =>
    Math.max(0, at + gap + size < room ? at + gap : at - gap - size);
  const width = document.documentElement.clientWidth;
  tooltip.style.left = `${scrollX + beside(clientX, tooltip.offsetWidth, width)}px`;
  tooltip.style.top = `${scrollY + beside(clientY, tooltip.offsetHeight, innerHeight)}px`;
}

/** Has a screen reader say what the tooltip shows. */
function speakTooltip() {
  const words = [...tooltip.children].map((part) => part.textContent).join(", ");
  document.querySelector(".spoken")?.replaceChildren(words);
}

/**
 * Lets a chart take focus, and gives it these keys.
 * @param {HTMLElement | SVGElement} chart
 * @param {string} label
 * @param {Record<string, (press: KeyboardEvent) => void>} actions
 */
function onKeys(chart, label, actions) {
  chart.setAttribute("tabindex", "0");
  chart.setAttribute("role", "application");
  chart.setAttribute("aria-roledescription", "chart");
  chart.setAttribute("aria-label", label);
  /** @type {GlobalEventHandlers} */
  const target = chart;
  target.addEventListener("keydown", (press) => {
    if (!Object.hasOwn(actions, press.key) || press.ctrlKey || press.altKey || press.metaKey)
      return;
    press.preventDefault();
    actions[press.key](press);
    if (tooltip.isConnected) speakTooltip();
  });
  target.addEventListener("blur", () => tooltip.remove());
}

/**
 * @param {number} value
 * @param {Pair} range
 */
function clamp(value, [low, high]) {
  return Math.min(Math.max(value, low), high);
}

/**
 * A finger does not hover, so what it taps stays shown until the next tap.
 * @param {GlobalEventHandlers} target
 * @param {(pointer: PointerEvent) => void} show
 * @param {() => void} [hide]
 */
function onHover(target, show, hide) {
  target.addEventListener("pointermove", show);
  target.addEventListener("pointerdown", show);
  target.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType !== "touch") tooltip.remove();
    hide?.();
  });
}
