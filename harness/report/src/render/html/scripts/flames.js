// @ts-check
// Flame graphs: one of several is shown, and can be searched, zoomed and walked by keyboard.

const ROW_PIXELS = 19;
const FLAME_SHADES = 5;

/**
 * @typedef {object} Box
 * @property {string} name
 * @property {number} value
 * @property {number} start Where it begins, in the graph's unit.
 * @property {number} depth
 * @property {Box | null} parent
 * @property {Box[]} children
 * @property {HTMLElement} drawn
 */

/** @type {FlameChart[]} */
const flameCharts = [];

/**
 * Every box, each after its parent. The first stands for the whole.
 * @param {FlameData} graph
 * @param {string[]} names
 */
function boxesOf(graph, names) {
  /** @type {(name: string, value: number, parent: Box | null) => Box} */
  const make = (name, value, parent) => {
    const last = parent?.children.at(-1);
    const start = last ? last.start + last.value : (parent?.start ?? 0);
    // A function has one shade wherever it is.
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
    const drawn = element("div", `box shade-${hash % FLAME_SHADES}`, name);
    const box = {
      name,
      value,
      start,
      depth: (parent?.depth ?? -1) + 1,
      parent,
      drawn,
      children: [],
    };
    parent?.children.push(box);
    return box;
  };
  const path = [make(`all: ${show(graph.total, graph.unit)}`, graph.total, null)];
  const rest = graph.depths.map((depth, index) => {
    path[depth] = make(names[graph.names[index]], graph.values[index], path[depth - 1]);
    return path[depth];
  });
  return [path[0], ...rest];
}

/**
 * Whether a box is another, or hangs from it.
 * @param {Box | null} box
 * @param {Box} other
 */
function isWithin(box, other) {
  while (box && box.depth > other.depth) box = box.parent;
  return box === other;
}

class FlameChart {
  choice = element("select", "");
  search = element("input", "");
  found = element("output", "");
  reset = element("button", "", "Zoom out");
  view = element("div", "flame");
  /** @type {Box[]} */
  boxes = [];
  /** @type {Box[]} Each box that was zoomed to, the latest last. */
  zooms = [];
  /** @type {Box | undefined} Where the keyboard is. */
  cursor;

  /** @param {FlamesData} data */
  constructor(data) {
    this.data = data;
    flameCharts.push(this);
    this.choice.append(...data.graphs.map(({ title }) => element("option", "", title)));
    this.choice.ariaLabel = "Flame graph to show";
    this.choice.addEventListener("change", () => this.show(this.choice.selectedIndex));
    Object.assign(this.search, { type: "search", placeholder: "Search", ariaLabel: "Search" });
    this.search.addEventListener("input", () => this.find(this.search.value));
    this.reset.addEventListener("click", () => {
      this.setZooms([]);
      this.view.focus();
    });

    /** @type {(event: Event) => Box | undefined} */
    const boxAt = ({ target }) => this.boxes.find(({ drawn }) => drawn === target);
    onHover(this.view, (pointer) => this.read(boxAt(pointer), pointer));
    this.view.addEventListener("click", (click) => this.zoomTo(boxAt(click)));
    /** @type {(next: (box: Box) => Box | null | undefined) => () => void} */
    const move = (next) => () =>
      this.moveCursor(this.cursor ? (next(this.cursor) ?? this.cursor) : this.top());
    onKeys(this.view, "flame graph", {
      ArrowUp: move((box) => box.parent),
      ArrowDown: move((box) => box.children.find(({ drawn }) => !drawn.hidden)),
      ArrowLeft: move((box) => this.beside(box, -1)),
      ArrowRight: move((box) => this.beside(box, 1)),
      Home: move(() => this.top()),
      End: move((box) => this.deepestUnder(box)),
      Enter: () => this.zoomTo(this.cursor),
      "+": () => this.zoomTo(this.cursor),
      Escape: () => this.setZooms(this.zooms.slice(0, -1)),
    });
    this.show(0);
  }

  parts() {
    const help = element("span", "keys", "arrows move, End deepest, Enter zoom, Esc back");
    const tools = element("small", "tools", help, "click to zoom", this.reset);
    return [
      element("div", "legend picker", this.choice, this.search, this.found, tools),
      this.view,
    ];
  }

  graph() {
    return this.data.graphs[this.choice.selectedIndex];
  }

  top() {
    return this.zooms.at(-1) ?? this.boxes[0];
  }

  /** @param {number} index */
  show(index) {
    this.choice.selectedIndex = index;
    this.boxes = boxesOf(this.graph(), this.data.names);
    this.cursor = undefined;
    this.view.classList.toggle("falls", this.graph().is_fall);
    this.view.replaceChildren(...this.boxes.map(({ drawn }) => drawn));
    this.setZooms([]);
    this.find(this.search.value);
  }

  /** @param {Box | undefined} box */
  zoomTo(box) {
    if (box && box !== this.top()) this.setZooms(box.parent ? [...this.zooms, box] : []);
  }

  /** @param {Box[]} zooms */
  setZooms(zooms) {
    this.zooms = zooms;
    const top = this.top();
    let rows = 0;
    for (const box of this.boxes) {
      const isAbove = box !== top && isWithin(top, box);
      const { drawn } = box;
      drawn.hidden = !isAbove && !isWithin(box, top);
      drawn.classList.toggle("above", isAbove);
      drawn.style.top = `${box.depth * ROW_PIXELS}px`;
      drawn.style.left = isAbove ? "0" : `${(100 * (box.start - top.start)) / top.value}%`;
      drawn.style.width = isAbove ? "100%" : `${(100 * box.value) / top.value}%`;
      if (!drawn.hidden) rows = Math.max(rows, box.depth + 1);
    }
    this.view.style.height = `${rows * ROW_PIXELS}px`;
    this.reset.hidden = !zooms.length;
    tooltip.remove();
    if (this.cursor) this.moveCursor(this.cursor.drawn.hidden ? top : this.cursor);
  }

  /**
   * Marks the boxes whose names have a text, and adds up the outermost of them.
   * @param {string} text
   */
  find(text) {
    this.search.value = text;
    const wanted = text.trim().toLowerCase();
    /** @type {Set<Box | null>} */
    const counted = new Set();
    let sum = 0;
    for (const box of this.boxes.slice(1)) {
      const isMatch = wanted !== "" && box.name.toLowerCase().includes(wanted);
      box.drawn.classList.toggle("match", isMatch);
      if (isMatch && !counted.has(box.parent)) sum += box.value;
      if (isMatch || counted.has(box.parent)) counted.add(box);
    }
    this.found.value = wanted ? `${this.describe(sum)} in the boxes drawn` : "";
  }

  /** @param {number} value */
  describe(value) {
    const { unit, total } = this.graph();
    return `${show(value, unit)} (${show(value / total, null)})`;
  }

  /**
   * The next box in view in the same row.
   * @param {Box} box
   * @param {number} step
   */
  beside(box, step) {
    const row = this.boxes.filter(({ depth, drawn }) => depth === box.depth && !drawn.hidden);
    return row[row.indexOf(box) + step];
  }

  /** @param {Box} box */
  deepestUnder(box) {
    for (let next; (next = box.children.find(({ drawn }) => !drawn.hidden));) box = next;
    return box;
  }

  /** @param {Box} box */
  moveCursor(box) {
    this.cursor?.drawn.classList.remove("cursor");
    this.cursor = box;
    box.drawn.classList.add("cursor");
    box.drawn.scrollIntoView({ block: "nearest" });
    const { left, top } = box.drawn.getBoundingClientRect();
    this.read(box, { clientX: left, clientY: top + ROW_PIXELS / 2 });
  }

  /**
   * @param {Box | undefined} box
   * @param {Place} place
   */
  read(box, place) {
    if (!box) return tooltip.remove();
    const row = { name: this.graph().title, ink: "ink-holes", figure: this.describe(box.value) };
    showTooltip(place, box.name, [row]);
  }
}
