// Building the page. Strings only ever become text, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const keyCap = (key) =>
  element("kbd", {}, { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" }[key] ?? key);

// An action has a `name`, a `key`, a function `run` and, if it is a choice, `pressed`.
export function button({ name, key, run, pressed }) {
  const made = element("button", { onclick: () => (made.blur(), attempt(run)) }, name);
  if (key) made.append(keyCap(key));
  if (pressed !== undefined) made.ariaPressed = String(pressed);
  return made;
}

export const row = (title, actions) =>
  element("div", { className: "row" }, ...(title ? [element("b", {}, title)] : []), ...actions.map(button));

export function table(header, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, line("th", header), ...rows.map((cells) => line("td", cells)));
}

export function say(text, kind = "quiet") {
  Object.assign(byId("message"), { textContent: text, className: kind });
}

// Actions run one after the other, so that a quick second key acts on the joint that follows.
let queue = Promise.resolve();
export function attempt(run) {
  queue = queue.then(run).catch((error) => say(error.message, "warning"));
}
