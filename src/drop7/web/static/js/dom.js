// Element construction. Strings become text nodes, never markup.

const flattenChildren = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function configureElement(element, classes, args) {
  const props = args[0]?.constructor === Object ? args.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(props)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name === "class") element.classList.add(...flattenChildren([value]));
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(args));
  return element;
}

/** Hyperscript: h("p.note", {title: "..."}, ...children). A prop is an attribute, an `onevent` or a `--variable`. */
export function h(selector, ...args) {
  const [tag, ...classes] = selector.split(".");
  return configureElement(document.createElement(tag), classes, args);
}

/** The same as `h`, in the SVG namespace. */
export function svg(selector, ...args) {
  const [tag, ...classes] = selector.split(".");
  return configureElement(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, args);
}

/** Replace the children of `element`. If one had the focus and `element` is focusable, it takes the focus. */
export function setChildren(element, ...children) {
  const hadFocus = element.contains(document.activeElement);
  element.replaceChildren(...flattenChildren(children));
  if (hadFocus && !element.contains(document.activeElement)) element.focus({ preventScroll: true });
}

export const createRange = (length, start = 0) => Array.from({ length }, (_, index) => start + index);

export const createButton = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);

export const createField = (label, control) => h("label.field", h("span", label), control);

export const createCard = (title, ...children) => h("section.card", title && h("h2", title), children);

export const createRow = (...children) => h("div.row", children);

export const createNote = (...children) => h("p.note", children);

export const createError = (message) => h("p.error", { role: "status" }, message);

export const createHiddenText = (text) => h("span.visually-hidden", text);

export const createHeaderRow = (headings) =>
  h(
    "tr",
    headings.map((heading) => (heading ? h("th", { scope: "col" }, heading) : h("td"))),
  );

export const createTable = (className, headings, rows) =>
  h("table", { class: className }, h("thead", createHeaderRow(headings)), h("tbody", rows));

/** Wrap `content` in a scroll container that the keyboard can reach. */
export const createScroller = (label, content) =>
  h("div.scroller", { role: "group", "aria-label": label, tabindex: 0 }, content);

/** The header row of a table with one cell for each board column. */
export const createColumnHeaderRow = (chosenColumn) =>
  h(
    "tr",
    h("th", "Column"),
    createRange(7).map((column) => h("th", { class: column === chosenColumn && "chosen" }, h("span.chip", column + 1))),
  );

/** The layout of a view with a board. `controls` stay next to the board at every viewport size. */
export const createLayout = ({ board, controls, cards }) =>
  h("div.layout", h("div.board-column", board, h("div.board-controls", controls)), h("div.cards", cards));

/** Return a <select>. Each of `options` is a value, or a [value, label] pair. */
export function createSelect(options, value, onChange) {
  const element = h("select", { onchange: () => onChange?.(element.value) });
  setOptions(element, options, value);
  return element;
}

export function setOptions(element, options, selectedValue) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const createOption = ([value, label]) => h("option", { value, selected: `${value}` === `${selectedValue}` }, label);
  setChildren(element, pairs.map(createOption));
}

export const createDatalist = (id, values) =>
  h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );

/** Return a button that opens a file dialog for JSON files, and calls `onFiles` with the chosen ones. */
export function createFileButton(label, onFiles, { multiple = false } = {}) {
  const handleChange = () => {
    const files = [...input.files];
    input.value = ""; // so that choosing the same file again fires another change event
    if (files.length) onFiles(files);
  };
  const input = h("input", {
    type: "file",
    accept: ".json,application/json",
    hidden: true,
    multiple,
    onchange: handleChange,
  });
  return [createButton(label, () => input.click()), input];
}
