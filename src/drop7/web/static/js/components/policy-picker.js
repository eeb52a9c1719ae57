// Choosing a built-in policy and its settings. The server parses the resulting spec.

import {
  createButton,
  createDatalist,
  createField,
  createNote,
  createRow,
  createSelect,
  h,
  setChildren,
} from "../dom.js";
import { loadItem, saveItem } from "../storage.js";

export class PolicyPicker {
  /**
   * The choice is stored under `storageKey`, as {name, settings}. `isOffered(policy)` filters the menu, and
   * `featuredKeys` are shown outside the collapsed settings, if the policy has them.
   */
  constructor({ setup, storageKey, defaultName, isOffered = () => true, featuredKeys = [], onChange }) {
    Object.assign(this, { setup, storageKey, featuredKeys, onChange, policies: setup.policies.filter(isOffered) });
    this.menu = createSelect(
      this.policies.map(({ name }) => name),
      null,
      (name) => this.reset(name),
    );
    this.menuRow = createRow(createField("Policy", this.menu));
    this.body = h("div.stack", { tabindex: -1 });
    this.specText = h("code");
    this.element = h("div.stack", this.menuRow, this.body);
    if (!this.restore(loadItem(storageKey))) this.restore({ name: defaultName, settings: {} });
  }

  get policy() {
    return this.policies.find(({ name }) => name === this.state.name);
  }

  get spec() {
    const pairs = Object.entries(this.state.settings).map(([key, value]) =>
      value.includes(":") && !value.startsWith("(") ? `${key}=(${value})` : `${key}=${value}`,
    );
    return pairs.length ? `${this.state.name}:${pairs.join(",")}` : this.state.name;
  }

  /** Show a stored `state` without calling `onChange`. Returns false if its policy is not offered. */
  restore(state) {
    if (!state?.settings || !this.policies.some(({ name }) => name === state.name)) return false;
    if (JSON.stringify(state) === JSON.stringify(this.state)) return true;
    this.state = structuredClone(state);
    const { keys, summary, name } = this.policy;
    const featured = this.featuredKeys.flatMap((featuredKey) => keys.filter(({ key }) => key === featuredKey));
    const otherInputs = keys.filter((key) => !featured.includes(key)).map((key) => this.createInput(key, true));
    this.menu.value = name;
    while (this.menuRow.children[1]) this.menuRow.children[1].remove();
    this.menuRow.append(...featured.map((key) => this.createInput(key)));
    this.specText.textContent = this.spec;
    const footer = createRow(
      createButton("Reset to the defaults", () => this.reset(name)),
      this.specText,
    );
    const details = keys.length > 0 && h("details", h("summary", "Settings"), h("div.settings", otherInputs), footer);
    setChildren(this.body, createNote(summary), details);
    return true;
  }

  reset(name) {
    this.restore({ name, settings: {} });
    this.commit();
  }

  commit() {
    saveItem(this.storageKey, this.state);
    this.specText.textContent = this.spec;
    this.onChange();
  }

  createInput({ key, default: defaultValue, allowed, description, family }, showsDescription) {
    const applyValue = () => {
      const value = input.value.trim();
      if (value) this.state.settings[key] = value;
      if (!value || value === defaultValue) delete this.state.settings[key];
      this.commit();
    };
    const choices =
      { leaf: this.setup.leaves, policy: this.setup.policies.map(({ name }) => name) }[family] ??
      (["true", "false"].includes(defaultValue) && ["true", "false"]);
    const listId = choices && `${this.storageKey}-${key}`;
    const input = h("input", {
      // A datalist offers only the entries that match the text, so its default is shown as a placeholder.
      value: this.state.settings[key] ?? (listId ? "" : defaultValue),
      placeholder: defaultValue ?? "unset",
      list: listId,
      title: `${description} (${allowed})`,
      onchange: applyValue,
      autocapitalize: "off",
    });
    return h(
      "div.setting",
      createField(key, input),
      listId && createDatalist(listId, choices),
      showsDescription && h("small", description),
    );
  }
}
