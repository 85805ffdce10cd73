// SPDX-License-Identifier: LGPL-2.1-or-later
// Builds elements. A string only ever becomes a text node, and the page's CSP enforces that.

/** h("a.quiet", {href}, "text"): attributes, or listeners if they begin with "on". */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Replaces what has changed, and keeps the focus on the control with the same data-key. */
export function update(parent, ...children) {
  const fresh = h("div", {}, ...children).childNodes, old = parent.childNodes;
  const isSame = (node, i) => node.isEqualNode(fresh[i]);
  if (old.length === fresh.length && [...old].every(isSame)) return;
  const hadFocus = parent.contains(document.activeElement);
  const { key } = document.activeElement.dataset;
  parent.replaceChildren(...fresh);
  if (!hadFocus) return;
  const controls = [...parent.querySelectorAll("[data-key]")];
  (controls.find((each) => each.dataset.key === key) ?? document.querySelector("h1")).focus();
}

export function showProblem(message = "") {
  document.getElementById("problem").textContent = message;
}

const underWay = new Set();

/** Runs the work unless one of that name is running, shows its failure, and refreshes the page. */
export async function attempt(name, control, work) {
  if (underWay.has(name)) return;
  underWay.add(name);
  // Not disabled, which would take the focus from it.
  control.setAttribute("aria-disabled", "true");
  showProblem();
  try {
    await work();
  } catch (error) {
    showProblem(error.message);
  }
  underWay.delete(name);
  control.removeAttribute("aria-disabled");
  dispatchEvent(new Event("changed"));
}

export function button(text, key, work, kind = "") {
  const onclick = ({ currentTarget }) => attempt(key, currentTarget, work);
  return h(`button${kind}`, { type: "button", "data-key": key, onclick }, text);
}

/** Gives the dialog's fields, or undefined if it is cancelled. */
export function ask(title, verb, ...content) {
  const form = h("form.card", { method: "dialog" }, h("h2", {}, title), ...content,
    h("div.bar", {},
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      h("button.primary", { value: "yes" }, verb)));
  const dialog = h("dialog", { "aria-label": title }, form);
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    const finish = () => {
      dialog.close();
      resolve(dialog.returnValue ? Object.fromEntries(new FormData(form)) : undefined);
      dialog.remove();
      removeEventListener("hashchange", finish);
    };
    dialog.addEventListener("close", finish);
    addEventListener("hashchange", finish);
  });
}

/** Columns whose titles begin with "#" hold numbers. */
export function table(titles, rows, total) {
  const kind = (i) => (titles[i].startsWith("#") ? ".number" : "");
  const row = (cells, style = "") =>
    h(`tr${style}`, {}, cells.map((cell, i) => h(`td${kind(i)}`, {}, cell)));
  return h("table", {},
    h("thead", {}, h("tr", {}, titles.map((title, i) =>
      h(`th${kind(i)}`, { scope: "col" }, title.replace("#", ""))))),
    h("tbody", {}, rows.map((cells) => row(cells)), total && row(total, ".total")));
}

export const heading = (text) => h("h1", { tabindex: -1 }, text);
export const fact = (name, ...value) => h("div", {}, h("dt", {}, name), h("dd", {}, ...value));
export const note = (...text) => h("p.quiet", {}, ...text);
export const chip = (text) => h("span.chip", { title: text }, text);
export const stateOf = ({ state }) => h(`span.state.${state}`, {}, state);
export const labelsOf = ({ labels }) => Object.entries(labels).map((pair) => chip(pair.join("=")));
export const linkTo = ({ id, name }) => h("a", { href: `#/sandboxes/${id}`, "data-key": id }, name);

export function timeOf(text) {
  const shown = new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: text }, shown);
}
