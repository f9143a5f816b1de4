// Building elements and wording numbers. Text only ever becomes a text node, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** Leaves the same text alone, or a screen reader would repeat it. @param {string} id @param {string} text */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * @param {HTMLElement} list
 * @param {[term: string, value: string, className?: string][]} facts
 */
export function showFacts(list, facts) {
  list.replaceChildren(
    ...facts.map(([term, value, className = ""]) => html("div", className, html("dt", "", term), html("dd", "", value))),
  );
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export function amount(value) {
  return compact.format(value < 10 ? Math.ceil(value * 10) / 10 : Math.round(value));
}

/** @param {number} perSecond */
export function rate(perSecond) {
  return `${amount(perSecond)}/s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const scaled = bytes / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} ns */
export function duration(ns) {
  if (ns >= 1e9) return `${amount(ns / 1e9)} s`;
  return ns >= 1e6 ? `${amount(ns / 1e6)} ms` : `${amount(ns / 1e3)} µs`;
}

/** @param {string} time In RFC 3339. */
export function timeOfDay(time) {
  return new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });
}
