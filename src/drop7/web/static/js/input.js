// Keyboard shortcuts, and guards that make one gesture produce one action.

import { createRange } from "./dom.js";

const DOUBLE_CLICK_MS = 500;
const DOUBLE_TAP_MS = 300;
const DOUBLE_TAP_PIXELS = 24;
const CONTROL_SELECTOR = "button, a, summary";

let pointerRelease = null; // a Promise.withResolvers() while a control is pressed
let pointerTarget = null; // the control that a pointer, and not the keyboard, has focused

/**
 * Resolve once no control is being pressed. Pressing a button blurs a text field, whose change event sends a
 * request. Rendering the response before the click could move the button away from the pointer.
 */
export const waitForPointerRelease = () => pointerRelease?.promise;

/** Ignore double clicks and a held Enter key, except within elements marked `data-repeatable`. */
export function installInputGuards() {
  let pointerType = "mouse";
  let acceptedClick = { timeStamp: -Infinity };
  const isGuarded = ({ target }) => target.closest?.("button, a, form") && !target.closest("[data-repeatable]");
  const listen = (type, listener) => addEventListener(type, listener, { capture: true });

  listen("pointerdown", (event) => {
    pointerType = event.pointerType;
    pointerTarget = event.target.closest(CONTROL_SELECTOR);
    if (pointerTarget && event.button === 0) pointerRelease ??= Promise.withResolvers();
  });
  for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
    listen(type, () => {
      if (pointerRelease) setTimeout(pointerRelease.resolve); // after the click event
      pointerRelease = null;
    });
  }
  listen("click", (event) => {
    if (event.detail === 0 || !isGuarded(event)) return; // detail is 0 for the keyboard and for click()
    const elapsedMs = event.timeStamp - acceptedClick.timeStamp;
    const distance = Math.hypot(event.clientX - acceptedClick.clientX, event.clientY - acceptedClick.clientY);
    const isDoubleTap = pointerType === "touch" && elapsedMs < DOUBLE_TAP_MS && distance < DOUBLE_TAP_PIXELS;
    if (isDoubleTap || event.detail === 2 || (event.detail > 2 && elapsedMs < DOUBLE_CLICK_MS)) {
      event.preventDefault();
      event.stopPropagation();
    } else acceptedClick = event;
  });
  listen("keydown", (event) => {
    if (event.key === "Tab") pointerTarget = null;
    if (event.key === "Enter" && event.repeat && isGuarded(event)) event.preventDefault();
  });
}

/**
 * Bind `actions`, an object from key names to functions, until `signal` is aborted. A key is left alone while a
 * field or a dialog needs it. A held key fires once, unless it is in `repeatableKeys`.
 */
export function bindKeys(signal, actions, { isEnabled = () => true, repeatableKeys = [], scope = null } = {}) {
  const handleKey = (event) => {
    const { target, key } = event;
    const action = actions[key] ?? actions[key.toLowerCase()];
    if (!action || !isEnabled() || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest("input:not([type=checkbox]), textarea, select")) return;
    if (document.querySelector("dialog[open]") !== scope) return;
    if (key === " ") {
      // Space activates a control that was reached by keyboard, but not one that was merely clicked.
      if (target === pointerTarget) target.blur();
      else if (target.closest("button, summary, input")) return;
    }
    event.preventDefault();
    if (!event.repeat || repeatableKeys.includes(key)) action();
  };
  addEventListener("keydown", handleKey, { signal });
}

/** Return actions for `bindKeys` that map the keys 1, 2, ... to `action(0)`, `action(1)`, ... */
export const createDigitActions = (action, keyCount = 7) =>
  Object.fromEntries(createRange(keyCount).map((index) => [index + 1, () => action(index)]));

/** Give a grid of `buttons`, seven wide, a roving tabindex: one Tab stop, and arrow keys within. */
export function addGridNavigation(grid, buttons, initialButton) {
  const offsets = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 };
  const setTabStop = (activeButton) => {
    for (const button of buttons) button.tabIndex = button === activeButton ? 0 : -1;
  };
  setTabStop(initialButton);
  grid.addEventListener("focusin", (event) => setTabStop(event.target));
  grid.addEventListener("keydown", (event) => {
    const offset = offsets[event.key];
    if (!offset) return;
    event.preventDefault();
    let index = buttons.indexOf(event.target) + offset;
    while (buttons[index]?.disabled) index += offset;
    buttons[index]?.focus();
  });
}
