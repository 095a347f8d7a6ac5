// Draws the page that the address names, and again whenever the user's data changes.

import { get, h } from "./dom.js";
import { memory } from "./memory.js";
import { monitor } from "./monitor.js";
import { actors, approvals, failures, patterns } from "./pages.js";
import { turns } from "./turns.js";

const PAGES = { turns, failures, patterns, memory, approvals, actors, monitor };
const main = document.getElementById("page");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const keyed = (root, selector = "") => [...root.querySelectorAll(`${selector}[data-key]`)];
let drawings = 0;

async function draw({ isUpdate = false } = {}) {
  const [asked, values] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(PAGES, asked) ? asked : "turns";
  // An update may be dropped, so it must not supersede a drawing that the person asked for.
  const drawing = isUpdate ? drawings : ++drawings;
  const page = h(`div.page.${name}`);
  try {
    page.append(...[await PAGES[name](Object.fromEntries(new URLSearchParams(values)))].flat(3).filter(Boolean));
  } catch (error) {
    if (isUpdate) return;
    page.append(h("p.empty.bad", { role: "alert" }, error.message));
  }
  const open = new Set(keyed(main, "details[open]").map((details) => details.dataset.key));
  const reopened = keyed(page, "details").filter((details) => open.has(details.dataset.key));
  await Promise.all(reopened.map((details) => ((details.open = true), details.fill())));
  if (drawing !== drawings || (isUpdate && (isBusy() || page.isEqualNode(main.firstChild)))) return;
  replace(page);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · mnemobus`;
}

/** An update must not take away what is being typed, selected or confirmed. */
function isBusy() {
  const fields = [...main.querySelectorAll("input, textarea")];
  return fields.some((field) => field.value !== field.defaultValue) || !getSelection().isCollapsed || main.querySelector("dialog[open]");
}

function replace(page) {
  const hadFocus = main.contains(document.activeElement);
  const focused = document.activeElement.closest("[data-key]")?.dataset.key;
  const scrolled = new Map(keyed(main).map((element) => [element.dataset.key, element.scrollTop]));
  main.replaceChildren(page);
  if (hadFocus) main.focus({ preventScroll: true });
  for (const element of keyed(page)) {
    element.scrollTop = scrolled.get(element.dataset.key) ?? 0;
    if (element.dataset.key === focused) (element.querySelector(":scope > summary") ?? element).focus({ preventScroll: true });
  }
}

async function follow() {
  const live = document.getElementById("live");
  const waiting = document.getElementById("waiting");
  for (let seen; ; await pause(400)) {
    try {
      const change = await get("changes", { after: seen });
      if (String(change.count) === seen) continue;
      if (seen !== undefined || change.count) await draw({ isUpdate: true });
      seen = String(change.count);
      const count = (await get("approvals")).length;
      Object.assign(waiting, { textContent: count, hidden: !count });
      live.textContent = `● live · ${change.user}`;
    } catch (error) {
      live.textContent = error.status === 401 ? "○ the token has ended" : "○ not connected";
      await pause(3000);
    }
  }
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
}

document.getElementById("theme").addEventListener("click", () => {
  const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  setTheme(isDark ? "light" : "dark");
});
document.getElementById("skip").addEventListener("click", () => main.focus());
main.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const rows = [...(event.target.closest("[data-arrows]")?.querySelectorAll("a.item, summary") ?? [])];
  if (step && rows.includes(event.target)) {
    event.preventDefault();
    rows[rows.indexOf(event.target) + step]?.focus();
  }
});
// Lag changes with no event of this user's.
setInterval(() => location.hash.startsWith("#actors") && !document.hidden && draw({ isUpdate: true }), 5000);
addEventListener("hashchange", () => draw());
addEventListener("acted", () => draw());
setTheme(localStorage.theme);
await draw();
follow();
