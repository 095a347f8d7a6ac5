// A chart for each of the monitor's figures.

import { counted, duration, get, h, heading, href, number, percent } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 120, 46, 8, 100];
const RANGES = { 1: "Day", 7: "Week", 30: "Month", 365: "Year" };
const FORMATS = { share: percent, ms: duration, tokens: number };

export async function monitor({ days = "30" }) {
  const stats = await get("stats", { days });
  const times = stats.measures.flatMap((measure) => measure.series.map((point) => Date.parse(point.time)));
  const range = [Math.min(...times), Math.max(...times)];
  const label = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: stats.step_hours === 1 ? "numeric" : undefined });
  const card = (measure) =>
    h("section.card", {}, h("h2", {}, measure.label),
      h("div.figure", {}, measure.count ? FORMATS[measure.unit](measure.mean) : "–", h("small", {}, ` ${measure.count ? "mean of" : ""} ${counted(measure.count, "sample")}`)),
      measure.count > 0 && chart(measure, range, label));
  return [
    heading("Monitor", `Means by the ${stats.step_hours === 1 ? "hour" : "day"}.`),
    h("div.row.ranges", {}, Object.entries(RANGES).map(([value, name]) =>
      h("a", { href: href("monitor", { days: value }), "aria-current": value === days && "true", "data-key": `range ${value}` }, name))),
    stats.warnings.map((text) => h("p.warning", { role: "alert" }, text)),
    h("div.charts", {}, stats.measures.map(card)),
  ];
}

function chart({ label: name, unit, series }, [first, last], label) {
  const top = Math.max(1, ...series.map((point) => point.mean));
  const x = (point) => LEFT + 4 + (WIDTH - LEFT - 10) * (last > first ? (Date.parse(point.time) - first) / (last - first) : 0.5);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * Math.max(value, 0)) / top;
  return h("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${name}, last ${FORMATS[unit](series.at(-1).mean)}` },
    [0, top / 2, top].map((value) => [
      h("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      h("text", { x: LEFT - 6, y: y(value) + 3, "text-anchor": "end" }, FORMATS[unit](value))]),
    h("path", { d: series.map((point, place) => `${place ? "L" : "M"}${x(point)} ${y(point.mean)}`).join("") }),
    series.map((point) => h("circle", { cx: x(point), cy: y(point.mean), r: series.length > 40 ? 1.5 : 2.6 },
      h("title", {}, `${label(point.time)}: ${FORMATS[unit](point.mean)}, ${counted(point.count, "sample")}`))),
    h("text", { x: LEFT, y: HEIGHT - 4 }, label(first)),
    last > first && h("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, label(last)));
}
