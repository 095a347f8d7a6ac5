// Searching, correcting and forgetting records.

import { action, counted, empty, get, h, heading, href, opening, post, when } from "./dom.js";

const PAGE = 50;

export async function memory({ q, before }) {
  const records = q ? (await get("memory/search", { text: q, k: 30 })).hits : (await get("memory", { limit: PAGE, before })).records;
  const search = (event) => {
    event.preventDefault();
    location.hash = href("memory", { q: event.target.elements.q.value.trim() });
  };
  return [
    heading("Memory", q ? "The best match comes first." : "The latest record comes first."),
    h("form.row.search", { role: "search", onsubmit: search },
      h("input", { name: "q", type: "search", value: q, placeholder: "Search by words or meaning", "aria-label": "Search memory", "data-key": "search" }),
      h("button.primary", {}, "Search")),
    records.length ? h("div.card.records", { "data-arrows": true }, records.map(row)) : empty(q ? "Nothing matches." : "Nothing is remembered yet."),
    !q && records.length === PAGE && h("a", { href: href("memory", { before: records.at(-1).id }) }, "Older…"),
  ];
}

function row(record) {
  const facts = [record.speaker ?? record.role, record.kind !== "task" && record.key, when(record.time), record.score != null && `score ${record.score.toFixed(2)}`, record.replaced_by && "corrected since"];
  const summary = h("summary", {}, h(record.replaced_by ? "s.clamp" : "span.clamp", {}, record.text),
    h("small", {}, h("span.tag", {}, record.kind), facts.filter(Boolean).join(" · ")));
  return opening(`record ${record.id}`, summary, async () => {
    const uses = await get("uses", { item: record.id, limit: 5 });
    const correct = action(async (event) => {
      await post("memory", { text: event.target.elements.text.value, replaces: record.id });
      return "Corrected.";
    });
    return [
      h("form", { onsubmit: correct }, h("textarea", { name: "text", rows: 3, required: true, "aria-label": "The record's text" }, record.text),
        h("div.row", {}, h("button.primary", {}, "Save correction"), h("button.danger", { type: "button", onclick: (event) => confirmForgetting(event, record) }, "Forget…"))),
      h("h3", {}, uses.length ? "Turns that relied on it" : "No turn has relied on it"),
      h("ul", {}, uses.map((turn) => h("li", {}, h("a", { href: href("turns", { turn: turn.id }) }, turn.text), h("small", {}, ` ${turn.use}, ${when(turn.time)}`)))),
    ];
  });
}

async function confirmForgetting(event, record) {
  const place = event.target.closest("details");
  const { count } = await post("memory/forget", { ids: [record.id], dry_run: true });
  const forget = action(async () => `Forgot ${counted((await post("memory/forget", { ids: [record.id] })).count, "record")}.`);
  const dialog = h("dialog", { "aria-label": "Forget for good?", onclose: () => dialog.remove() }, h("h2", {}, "Forget for good?"),
    h("p", {}, `This erases ${counted(count, "record")}, with every copy and every reply made from them.`),
    h("div.row", {}, h("button", { autofocus: true, onclick: () => dialog.close() }, "Keep"), h("button.danger", { onclick: forget }, "Forget")));
  place.appendChild(dialog).showModal();
}
