// The recent history of one figure, as an area on a scale of its own.

import { html, rate, svg } from "./dom.js";
import { HISTORY_MS } from "./model.js";

/** @import { Point } from "./model.js" */

const MIN_SPAN_MS = 10_000;

/** The time that a chart of these points covers. @param {Point[]} points */
export function spanOf(points) {
  const covered = points.length > 0 ? points[points.length - 1].clockMs - points[0].clockMs : 0;
  return Math.min(HISTORY_MS, Math.max(MIN_SPAN_MS, covered));
}

/** @param {Point[]} points @param {"records" | "failures"} field @param {string} title */
export function chart(points, field, title) {
  const last = points.at(-1);
  const peak = Math.max(0, ...points.map((point) => point[field]));
  const picture = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" });
  if (last && peak > 0) {
    const span = spanOf(points);
    const x = (/** @type {Point} */ point) => 100 - (100 * (last.clockMs - point.clockMs)) / span;
    const line = points.map((point) => `${x(point)},${100 - (85 * point[field]) / peak}`).join(" ");
    picture.append(svg("polygon", { points: `${x(points[0])},100 ${line} 100,100` }), svg("polyline", { points: line }));
  }
  const caption = [`${title} `, html("b", "", rate(last?.[field] ?? 0)), html("span", "", `peak ${rate(peak)}`)];
  return html("figure", field, html("figcaption", "", ...caption), picture);
}
