// @ts-check
// What surrounds the results: the theme, the contents, and parts that scroll sideways.

const THEME_KEY = "unheap-theme";

/** @param {Element} button */
function offerThemes(button) {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)");
  /** @type {(use: (storage: Storage) => void) => void} */
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // A sandboxed page, as a CI server shows it, has no storage.
    }
  };
  withStorage((storage) => (dataset.theme = storage.getItem(THEME_KEY) ?? ""));
  button.removeAttribute("hidden");
  button.addEventListener("click", () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : preferred.matches;
    const theme = isDark ? "light" : "dark";
    dataset.theme = theme;
    withStorage((storage) => storage.setItem(THEME_KEY, theme));
  });
}

/**
 * Where the contents have no column of their own, they fold away.
 * @param {HTMLDetailsElement} contents
 */
function foldContents(contents) {
  const narrow = matchMedia("(max-width: 72rem)");
  const fold = () => (contents.open = !narrow.matches);
  fold();
  narrow.addEventListener("change", fold);
  for (const link of contents.querySelectorAll("a")) link.addEventListener("click", fold);
}

/**
 * A part that overflows takes focus, so that keys scroll it, and starts at its deciding column.
 * @param {Element} part
 */
function watchOverflow(part) {
  let width = 0;
  new ResizeObserver(() => {
    if (part.scrollWidth > part.clientWidth) part.setAttribute("tabindex", "0");
    else part.removeAttribute("tabindex");
    const deciding = part.querySelector(".deciding");
    if (deciding && part.clientWidth !== width) {
      const beyond = deciding.getBoundingClientRect().right - part.getBoundingClientRect().right;
      part.scrollLeft += Math.ceil(beyond);
    }
    width = part.clientWidth;
  }).observe(part);
}
