// What the overview route sends, and the rates between one overview and the next.

/**
 * @typedef {object} Flow One signal through one port. Outcomes count batches.
 * @property {string} signal
 * @property {number} records
 * @property {number} bytes
 * @property {number} acks
 * @property {number} ackNs
 * @property {number} partials
 * @property {number} inFlight
 * @property {Record<string, number>} nacks By reason.
 *
 * @typedef {{name: string, targets: string[], flows: Flow[]}} Port
 *
 * @typedef {object} GraphNode
 * @property {string} name Unique among all pipelines.
 * @property {string} id
 * @property {string} pipeline
 * @property {string} kind
 * @property {string} type
 * @property {Record<string, number>} records
 * @property {Record<string, number>} metrics
 * @property {Port[]} ports
 *
 * @typedef {{time: string, level: string, source: string, message: string, count: number}} Problem
 *
 * @typedef {object} Overview
 * @property {number} clockMs
 * @property {number} generation
 * @property {number} cores
 * @property {number} usedBytes
 * @property {number} budgetBytes
 * @property {GraphNode[]} nodes Each comes before its targets.
 * @property {Problem[]} problems
 *
 * @typedef {{node: string, port?: string}} Place A node, or the edge that leaves one of its ports.
 * @typedef {{records: number, failures: number, bytes: number, acks: number, ackNs: number}} Traffic
 * @typedef {Traffic & {clockMs: number}} Point Each figure is for one second.
 */

export const HISTORY_MS = 120_000;

/** @type {Readonly<Point>} */
const QUIET = { records: 0, failures: 0, bytes: 0, acks: 0, ackNs: 0, clockMs: 0 };

/** @param {Place} place */
export function keyOf(place) {
  return JSON.stringify([place.node, place.port]);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} pick
 */
export function sum(items, pick) {
  return items.reduce((total, item) => total + pick(item), 0);
}

/** @param {Port} port */
export function nacksOf(port) {
  return sum(port.flows, (flow) => sum(Object.values(flow.nacks), Number));
}

/**
 * A failure is a nacked batch on an edge, and a refused record in a node.
 * @param {Overview} overview
 * @returns {Generator<[Place, Traffic]>}
 */
function* totalsOf(overview) {
  for (const node of overview.nodes) {
    yield [{ node: node.name }, { ...QUIET, records: node.records.received, failures: node.records.refused }];
    for (const port of node.ports) {
      /** @param {"records" | "bytes" | "acks" | "ackNs"} field */
      const total = (field) => sum(port.flows, (flow) => flow[field]);
      yield [
        { node: node.name, port: port.name },
        { records: total("records"), failures: nacksOf(port), bytes: total("bytes"), acks: total("acks"), ackNs: total("ackNs") },
      ];
    }
  }
}

/** The recent rates of every place. It lives in the browser, so weir keeps nothing for it. */
export class History {
  /** @type {Map<string, {totals: Traffic, points: Point[]}>} */
  #places = new Map();
  #clockMs = 0;

  /** @param {Overview} overview */
  add(overview) {
    const { clockMs } = overview;
    const seconds = (clockMs - this.#clockMs) / 1000;
    const places = new Map();
    for (const [place, totals] of totalsOf(overview)) {
      const before = seconds > 0 ? this.#places.get(keyOf(place)) : undefined;
      const points = before?.points.filter((point) => point.clockMs >= clockMs - HISTORY_MS) ?? [];
      if (before) {
        const point = { ...QUIET, clockMs };
        for (const field of /** @type {const} */ (["records", "failures", "bytes", "acks", "ackNs"]))
          point[field] = Math.max(0, totals[field] - before.totals[field]) / seconds;
        points.push(point);
      }
      places.set(keyOf(place), { totals, points });
    }
    this.#places = places;
    this.#clockMs = clockMs;
  }

  /** @param {Place} place */
  points(place) {
    return this.#places.get(keyOf(place))?.points ?? [];
  }

  /** @param {Place} place */
  latest(place) {
    return this.points(place).at(-1) ?? QUIET;
  }
}
