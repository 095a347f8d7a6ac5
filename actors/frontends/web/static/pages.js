// Failures, patterns, approvals and actors.

import { action, counted, empty, get, h, heading, href, number, percent, post, shown, table, when } from "./dom.js";

const turnLink = (id, text) => h("a", { href: href("turns", { turn: id }) }, text);

export async function failures() {
  const found = await get("failures");
  const card = (each) =>
    h("section.card.failure", {}, h("div.figure", {}, `${number(each.count)}×`),
      h("div", {}, h("h2", {}, each.action, h("span.tag", {}, each.type.replace("_", " "))), h("p", {}, h("code", {}, each.error)),
        h("p.advice", {}, h("b", {}, each.learnt ? "What worked next: " : "Suggestion: "), each.suggestion),
        h("ul", {}, each.examples.map((example) => h("li.muted", {}, turnLink(example.turn ?? example.id, when(example.time)), ` ${example.error}`)))));
  return [
    heading("Failures", "The most frequent, by kind of error. The model is told of those that concern its tools."),
    found.length ? found.map(card) : empty("No failure is recorded."),
  ];
}

export async function patterns() {
  const found = await get("patterns", { limit: 50 });
  const row = (each) => [
    h("div.steps", {}, each.steps.map((step, place) => [place > 0 && "→", h("code", {}, step)])),
    turnLink(each.turns[0], number(each.support)),
    percent(each.success_rate),
    h("form.row", {
      onsubmit: action(async (event) => {
        const skill = await post("patterns/promote", { pattern_id: each.id, name: event.target.elements.skill.value.trim() || null });
        return `${skill.name} is now a skill.`;
      }),
    }, h("input", { name: "skill", placeholder: "Name (optional)", "aria-label": `A name for ${each.steps.join(" then ")}`, "data-key": `name ${each.id}` }),
      h("button", { "data-key": `promote ${each.id}` }, "Promote")),
  ];
  return [
    heading("Patterns", `Chains of calls that recur in successful runs, among ${counted(found.runs, "run")}. Promoted, one becomes a skill.`),
    found.patterns.length ? table(["Steps", "Runs", "Success", "Make a skill"], found.patterns.map(row)) : empty("No chain has succeeded three times yet."),
  ];
}

export async function approvals() {
  const waiting = await get("approvals");
  const answer = (each, approve) =>
    action(async () => `${each.skill} is ${(await post("approvals", { approval_id: each.id, approve })).state}.`);
  const card = (each) =>
    h("section.card", {}, h("h2", {}, each.skill), h("p", {}, each.reason, " ", turnLink(each.turn, when(each.time))), shown(each.arguments),
      h("div.row", {}, h("button.primary", { onclick: answer(each, true), "data-key": `approve ${each.id}` }, "Approve"),
        h("button", { onclick: answer(each, false), "data-key": `deny ${each.id}` }, "Deny")));
  return [heading("Approvals", "Each step will run with exactly these arguments."), waiting.length ? waiting.map(card) : empty("Nothing waits for you.")];
}

export async function actors() {
  const { actors, dead_letters: dead } = await get("actors");
  const retry = (each) => action(async () => `Delivered again to ${(await post("actors/retry", { id: each.event_id })).join(", ")}.`);
  return [
    heading("Actors", "Lag counts the events that an actor has yet to handle."),
    table(["Actor", "State", "Lag", "Dead letters"], actors.map((each) => [
      each.name, h(each.running ? "span.good" : "span.bad", {}, each.running ? "● running" : "○ absent"), number(each.lag),
      number(dead.filter((letter) => letter.actor === each.name).length)])),
    h("h2", {}, "Dead letters"),
    dead.length
      ? table(["Time", "Actor", "Topic", "Error", ""], dead.map((each) => [
        turnLink(each.event_id, when(each.time)), each.actor, each.topic, each.error,
        h("button", { onclick: retry(each), "data-key": `retry ${each.event_id}` }, "Retry")]))
      : empty("No actor has given up on an event of yours."),
  ];
}
