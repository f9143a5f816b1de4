// Draws the pipelines from left to right. Nodes and the labels of edges are buttons over an SVG of
// lines. They are made anew only when the graph changes, so focus stays where it is.

import { amount, html, rate, svg } from "./dom.js";
import { keyOf, nacksOf } from "./model.js";

/** @import { GraphNode, History, Overview, Place } from "./model.js" */
/** @typedef {{x: number, y: number}} Spot */

const NODE_WIDTH = 164;
const GAP = 174;
const BEND = 30;
const ARROW = 10;
const ROW_HEIGHT = 76;

/**
 * A node's column is its longest path from a receiver. Each branch gets rows of its own, and a node
 * lies midway between those that were first reached through it.
 * @param {GraphNode[]} nodes One pipeline's.
 * @returns {Map<string, Spot>} The middle of each node's left side.
 */
function layOut(nodes) {
  const targets = new Map(nodes.map((node) => [node.name, node.ports.flatMap((port) => port.targets)]));
  const columns = new Map();
  for (const [name, next] of targets) {
    for (const target of next) columns.set(target, Math.max(columns.get(target) ?? 0, (columns.get(name) ?? 0) + 1));
  }
  const spots = new Map();
  let rows = 0;
  /** @param {string} name @returns {number[]} */
  function place(name) {
    if (spots.has(name)) return [];
    const below = (targets.get(name) ?? []).flatMap(place);
    const y = below.length > 0 ? (below[0] + below[below.length - 1]) / 2 : (rows++ + 0.5) * ROW_HEIGHT;
    spots.set(name, { x: (columns.get(name) ?? 0) * (NODE_WIDTH + GAP), y });
    return [y];
  }
  for (const node of nodes) place(node.name);
  return spots;
}

/** @param {Spot} from @param {Spot} to */
function curve(from, to) {
  const middle = (from.x + to.x) / 2;
  return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
}

/** @param {Spot} from @param {Spot} label @param {Spot} to */
function edgePath(from, label, to) {
  const first = { x: from.x + BEND, y: label.y };
  const last = { x: to.x - BEND, y: label.y };
  return `M${from.x} ${from.y}${curve(from, first)}H${last.x}${curve(last, { x: to.x - ARROW, y: to.y })}`;
}

/** @param {Spot} from @param {Spot} label @param {Spot} to */
function edge(from, label, to) {
  const head = `${to.x},${to.y} ${to.x - ARROW},${to.y - ARROW * 0.6} ${to.x - ARROW},${to.y + ARROW * 0.6}`;
  return svg("g", {}, svg("path", { d: edgePath(from, label, to) }), svg("polygon", { points: head }));
}

export class Graph {
  #root;
  #choose;
  #shape = "";
  /** @type {Map<string, {button: HTMLButtonElement, figures: HTMLElement, lines: Element[]}>} */
  #parts = new Map();

  /** @param {HTMLElement} root @param {(place: Place) => void} choose */
  constructor(root, choose) {
    this.#root = root;
    this.#choose = choose;
  }

  /** @param {Overview} overview @param {History} history @param {Place} chosen */
  show(overview, history, chosen) {
    const { nodes } = overview;
    const shape = JSON.stringify(nodes.map((n) => [n.name, n.type, n.ports.map((port) => [port.name, port.targets])]));
    if (shape !== this.#shape) this.#build(nodes);
    this.#shape = shape;

    for (const node of nodes) {
      const { held } = node.records;
      this.#update({ node: node.name }, history, chosen, held > 0 ? [`${amount(held)} held`] : []);
      for (const port of node.ports) {
        const place = { node: node.name, port: port.name };
        const { records, failures } = history.latest(place);
        const total = nacksOf(port);
        const nacks = failures > 0 ? `${amount(failures)} nacks/s` : `${amount(total)} nack${total === 1 ? "" : "s"}`;
        this.#update(place, history, chosen, [html("b", "", rate(records)), total > 0 ? html("span", "nacks", nacks) : ""]);
      }
    }
  }

  /** @param {Place} place @param {History} history @param {Place} chosen @param {(Node | string)[]} figures */
  #update(place, history, chosen, figures) {
    const part = this.#parts.get(keyOf(place));
    if (!part) return;
    const { records, failures } = history.latest(place);
    part.figures.replaceChildren(...figures);
    part.button.ariaPressed = String(keyOf(place) === keyOf(chosen));
    for (const element of [part.button, ...part.lines]) {
      element.classList.toggle("flowing", records > 0);
      element.classList.toggle("failing", failures > 0);
    }
    for (const line of part.lines) line.setAttribute("stroke-width", String(1.5 + Math.log10(1 + records) / 2));
  }

  /** @param {GraphNode[]} nodes */
  #build(nodes) {
    this.#parts.clear();
    const pipelines = [...new Set(nodes.map((node) => node.pipeline))];
    this.#root.replaceChildren(
      ...pipelines.flatMap((name) => [
        pipelines.length > 1 ? html("h3", "", name) : "",
        this.#draw(nodes.filter((node) => node.pipeline === name)),
      ]),
    );
  }

  /**
   * @param {Place} place
   * @param {Spot} spot
   * @param {string} className
   * @param {Node[]} captions
   * @param {Element[]} lines
   */
  #button(place, spot, className, captions, lines = []) {
    const figures = html("span", "figures");
    const button = html("button", className, ...captions, figures);
    Object.assign(button.style, { left: `${spot.x}px`, top: `${spot.y}px` });
    Object.assign(button.dataset, place);
    button.addEventListener("click", () => this.#choose(place));
    this.#parts.set(keyOf(place), { button, figures, lines });
    return button;
  }

  /** @param {GraphNode[]} nodes One pipeline's. */
  #draw(nodes) {
    const spots = layOut(nodes);
    const spotOf = (/** @type {string} */ name) => spots.get(name) ?? { x: 0, y: 0 };
    const width = Math.max(...[...spots.values()].map((spot) => spot.x)) + NODE_WIDTH;
    const height = Math.max(...[...spots.values()].map((spot) => spot.y)) + ROW_HEIGHT / 2;
    const picture = svg("svg", { width, height, "aria-hidden": "true" });
    const canvas = html("div", "canvas", picture);
    /** @type {Spot[]} */
    const labels = [];

    for (const node of nodes) {
      const spot = spotOf(node.name);
      const captions = [html("b", "", node.id), html("span", "type", node.type, html("span", "unseen", ` ${node.kind}`))];
      const box = this.#button({ node: node.name }, spot, `node ${node.kind}`, captions);
      box.style.width = `${NODE_WIDTH}px`;
      box.title = `${node.id} (${node.kind}:${node.type})`;
      canvas.append(box);

      const from = { x: spot.x + NODE_WIDTH, y: spot.y };
      const ports = node.ports.filter((port) => port.targets.length > 0);
      for (const port of ports) {
        const label = { x: from.x + GAP / 2, y: ports.length > 1 ? spotOf(port.targets[0]).y : from.y };
        while (labels.some(({ x, y }) => x === label.x && Math.abs(y - label.y) < ROW_HEIGHT * 0.75)) label.y += 8;
        labels.push(label);
        const lines = port.targets.map((target) => edge(from, label, spotOf(target)));
        picture.append(...lines);
        const names = [
          html("span", "unseen", `${node.id} to ${port.targets.join(" or ")}`),
          html("span", ports.length > 1 ? "port" : "unseen", port.name),
        ];
        canvas.append(this.#button({ node: node.name, port: port.name }, label, "edge", names, lines));
      }
    }
    picture.setAttribute("height", String(Math.max(height, ...labels.map(({ y }) => y + ROW_HEIGHT / 2))));
    return canvas;
  }
}
