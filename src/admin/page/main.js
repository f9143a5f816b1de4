// Asks weir for an overview each second while the page can be seen, and shows it.

import { chart, spanOf } from "./chart.js";
import { amount, byId, duration, html, rate, setText, showFacts, size, timeOfDay } from "./dom.js";
import { Graph } from "./graph.js";
import { History, sum } from "./model.js";
import { Sample } from "./sample.js";

/** @import { GraphNode, Overview, Place, Port, Problem } from "./model.js" */
/** @typedef {[term: string, value: string, className?: string]} Fact */

const INTERVAL_MS = 1000;
const TIMEOUT_MS = 10_000;

const history = new History();
const sample = new Sample();
const graph = new Graph(byId("graph"), choose);
/** @type {Overview | undefined} */
let overview;
/** @type {Place} */
let chosen = { node: "" };
let shownProblems = "";

/** @param {Place} place */
function choose(place) {
  chosen = place;
  sample.moveTo(place);
  show();
}

/** @param {Overview} now */
function showSummary(now) {
  const receivers = now.nodes.filter((node) => node.kind === "receiver");
  const entries = receivers.flatMap((node) => node.ports.map((port) => ({ node: node.name, port: port.name })));
  const nacks = sum(entries, (place) => history.latest(place).failures);
  const budget = now.budgetBytes > 0 ? ` of ${size(now.budgetBytes)}` : "";
  showFacts(byId("summary"), [
    ["Records in", rate(sum(entries, (place) => history.latest(place).records))],
    ["Nacks to senders", rate(nacks), nacks > 0 ? "bad" : ""],
    ["Memory", size(now.usedBytes) + budget],
    ["Cores", String(now.cores)],
    ["Generation", String(now.generation)],
  ]);
}

/** The probes say nothing of destinations, so this names the nodes where nacks begin. @param {Overview} now */
function showTrouble(now) {
  const names = now.nodes.map(({ name }) => name).filter((node) => history.latest({ node }).failures > 0);
  setText("trouble", names.length > 0 ? `Failing: ${names.join(", ")}` : "");
}

/** @param {Port} port @returns {Fact[]} */
function edgeFacts(port) {
  const { bytes, acks, ackNs } = history.latest(chosen);
  /** @type {Map<string, number>} */
  const failures = new Map([["Partial acks", sum(port.flows, (flow) => flow.partials)]]);
  for (const [reason, count] of port.flows.flatMap((flow) => Object.entries(flow.nacks)))
    failures.set(`Nacks: ${reason}`, count + (failures.get(`Nacks: ${reason}`) ?? 0));
  return [
    ["Data", `${size(bytes)}/s`],
    ["Time to ack", acks > 0 ? duration(ackNs / acks) : "–"],
    ["Batches in flight", amount(sum(port.flows, (flow) => flow.inFlight))],
    ...port.flows.map((flow) => /** @type {Fact} */ ([`${flow.signal} so far`, amount(flow.records)])),
    ["Acks so far", amount(sum(port.flows, (flow) => flow.acks))],
    ...[...failures].filter(([, count]) => count > 0).map(([term, count]) => /** @type {Fact} */ ([term, amount(count), "bad"])),
  ];
}

/** @param {GraphNode} node @returns {Fact[]} */
function nodeFacts(node) {
  return [...Object.entries(node.records), ...Object.entries(node.metrics)]
    .filter(([name, count]) => count > 0 || name === "received")
    .map(([name, count]) => [
      name.replaceAll("_", " "),
      name.endsWith("_bytes") ? size(count) : amount(count),
      name === "refused" ? "bad" : "",
    ]);
}

/** @param {GraphNode} node @param {Port | undefined} port */
function showDetail(node, port) {
  const points = history.points(chosen);
  const title = port ? `${node.name} → ${port.targets.join(", ")}` : node.name;
  byId("detail-title").replaceChildren(`${title} `, html("small", "", `The last ${Math.round(spanOf(points) / 1000)} s`));
  setText("sample-place", `Sample of ${title}`);
  byId("chart").replaceChildren(
    chart(points, "records", port ? "Records" : "Received"),
    chart(points, "failures", port ? "Nacks" : "Refused"),
  );
  showFacts(byId("facts"), port ? edgeFacts(port) : nodeFacts(node));
}

/** Leaves the list alone while it is the same, so that its text can be selected. @param {Problem[]} problems */
function showProblems(problems) {
  if (JSON.stringify(problems) === shownProblems) return;
  shownProblems = JSON.stringify(problems);
  byId("problems").replaceChildren(
    ...problems.map(({ time, level, source, message, count }) =>
      html(
        "li",
        "",
        html("time", "", timeOfDay(time)),
        html("span", `tag ${level}`, level),
        html("span", "text", html("b", "", source), `: ${message}`),
        html("span", "count", count > 1 ? `${amount(count)} times` : ""),
      ),
    ),
  );
}

function show() {
  if (!overview) return;
  const node = overview.nodes.find(({ name }) => name === chosen.node);
  const port = node?.ports.find(({ name }) => name === chosen.port);
  if (!node || (chosen.port !== undefined && !port)) {
    const [first] = overview.nodes;
    choose({ node: first.name, port: first.ports[0].name });
    return;
  }
  showSummary(overview);
  showTrouble(overview);
  graph.show(overview, history, chosen);
  showDetail(node, port);
  showProblems(overview.problems);
}

/** @param {string} text @param {"good" | "bad" | "lost"} mood */
function showState(text, mood) {
  setText("state", text);
  document.body.className = mood;
}

/** @param {string} route */
async function ask(route) {
  const response = await fetch(`api/v1/${route}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return response.json();
}

async function refresh() {
  try {
    const [now, readiness] = await Promise.all([ask("overview"), ask("readyz")]);
    overview = now;
    history.add(now);
    if (readiness.status === "ok") showState("Ready", "good");
    else showState(`Not ready: ${readiness.message}`, "bad");
  } catch {
    showState("No answer from weir", "lost");
  }
  show();
}

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
}
