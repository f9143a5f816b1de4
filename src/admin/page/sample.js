// The sample of records. The tap runs only between Start and Stop.

import { byId, html, timeOfDay } from "./dom.js";

/** @import { Place } from "./model.js" */

const MAX_ROWS = 100;
const RECORDS_PER_SECOND = 5;

/** @param {unknown} value */
function asText(value) {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/**
 * Keeps the digits of an integer that a double cannot hold, in browsers that offer them.
 * @param {string} _key @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/** @param {string} line A log record, a span or a metric's point. */
function row(line) {
  const record = JSON.parse(line, keepDigits);
  const time = record.time ?? record.start_time;
  const tag = record.severity_text ?? (record.metric ? "metric" : "duration_ns" in record ? "span" : "log");
  const text = record.metric ? `${record.metric.name} ${asText(record.value)}` : asText(record.body ?? record.name);
  const summary = html(
    "summary",
    "",
    html("time", "", time ? timeOfDay(time) : ""),
    html("span", /^(error|fatal)/i.test(tag) ? "tag error" : /^warn/i.test(tag) ? "tag warn" : "tag", tag),
    html("span", "text", text),
  );
  return html("li", "", html("details", "", summary, html("pre", "", JSON.stringify(record, null, 2))));
}

/** @param {ReadableStream<Uint8Array>} body */
async function* linesOf(body) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (unfinished + decoder.decode(piece.value, { stream: true })).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
}

export class Sample {
  #records = byId("records");
  #where = /** @type {HTMLInputElement} */ (byId("where"));
  /** @type {Place} */
  #place = { node: "" };
  /** @type {AbortController | undefined} */
  #running;
  #condition = "";

  constructor() {
    byId("sample-form").addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#wouldStop()) this.#stop();
      else void this.#start();
    });
    this.#where.addEventListener("input", () => this.#label());
  }

  /** A running sample moves along. @param {Place} place */
  moveTo(place) {
    this.#place = place;
    this.#records.replaceChildren();
    if (this.#running) void this.#start();
  }

  #wouldStop() {
    return this.#running !== undefined && this.#where.value === this.#condition;
  }

  #label() {
    byId("sample-toggle").textContent = this.#wouldStop() ? "Stop" : this.#running ? "Apply" : "Start";
  }

  #stop() {
    this.#running?.abort();
    this.#running = undefined;
    byId("sample-state").textContent = "";
    delete this.#records.dataset.waiting;
    this.#label();
  }

  async #start() {
    this.#stop();
    const { signal } = (this.#running = new AbortController());
    this.#condition = this.#where.value;
    this.#label();
    this.#records.replaceChildren();
    byId("sample-error").textContent = "";
    try {
      await this.#read(signal);
    } catch (error) {
      if (!signal.aborted) byId("sample-error").textContent = error instanceof Error ? error.message : String(error);
    }
    if (!signal.aborted) this.#stop();
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const query = new URLSearchParams({ ...this.#place, where: this.#condition.trim(), rate: `${RECORDS_PER_SECOND}` });
    const response = await fetch(`api/v1/tap?${query}`, { signal });
    if (!response.ok || !response.body) throw new Error(await response.text());
    byId("sample-state").textContent = `Listening, for up to ${RECORDS_PER_SECOND} records a second`;
    this.#records.dataset.waiting = "Waiting for records.";
    for await (const line of linesOf(response.body)) {
      if (this.#records.querySelector("[open]")) continue; // Someone is reading, so nothing may move.
      this.#records.prepend(row(line));
      this.#records.children[MAX_ROWS]?.remove();
    }
  }
}
