// A view's form. Its values are strings, as in the URL.
//
// A field is {name, label, kind, value}, with optional `when(values)`, `optional` and `placeholder`. The kinds are
// word, line, text (multi-line), number (with `min` and `max`), and select and switch (with `options` as [value, label]
// pairs).

import { addAutocomplete } from "./autocomplete.js";
import { h } from "./dom.js";

/** Split a list at commas and newlines if it has any, and otherwise at spaces. "1,000" is not split. */
export function splitWords(text) {
  const separator = /\n|(?<!\d),|,(?!\d)/;
  return text
    .split(separator.test(text.trim()) ? separator : /\s/)
    .map((word) => word.trim())
    .filter(Boolean);
}

/** Return the non-blank lines of `text`. */
export const splitLines = (text) => text.split("\n").filter((line) => line.trim());

/** A field for one word, with autocompletion. */
export const createWordField = (value, name = "word", label = "Word") => ({ name, label, kind: "word", value });

/** A field for the number of results, `k`. */
export function createCountField(value, label = "Results", max = 1000) {
  return { name: "k", label, kind: "number", value, min: 1, max };
}

/** A field of radio buttons. `labels` maps each value to its label, and the first value is the default. */
export function createSwitchField(name, label, labels, value = Object.keys(labels)[0]) {
  return { name, label, kind: "switch", options: Object.entries(labels), value };
}

/** A form for `fields`. `api` provides completions, and `submit` receives the values of the visible fields. */
export class Form {
  constructor(fields, api, submit) {
    this.fields = fields;
    this.rows = fields.map((field) => createFieldRow(field, api));
    const hasTextInput = fields.some(({ kind }) => kind !== "select" && kind !== "switch");
    this.element = h("form", this.rows, hasTextInput && h("button.primary", "Show"));
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      submit(this.#updateVisibility());
    });
    this.element.addEventListener("change", ({ target }) => {
      if (!target.matches("select, [type=radio]")) return;
      this.#updateVisibility();
      this.element.requestSubmit();
    });
    this.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.element.requestSubmit();
    });
  }

  /** Set the controls from the URL's `params`, with the fields' defaults for the rest. Returns the visible values. */
  set(params) {
    // An optional field's default applies only to the example query, so any other query leaves it empty.
    const isExample = this.fields.every(({ name }) => !(name in params));
    for (const { name, value, options, optional } of this.fields) {
      const isValid = !options || options.some(([option]) => option === params[name]);
      const defaultValue = optional && !isExample ? "" : value;
      this.#getControl(name).value = (isValid ? params[name] : null) ?? defaultValue ?? "";
    }
    return this.#updateVisibility();
  }

  /** Replace `oldWord` with `newWord` in every text control, and submit the form. */
  replaceWord(oldWord, newWord) {
    const escaped = oldWord.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    const pattern = new RegExp(`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, "giu");
    for (const input of this.element.querySelectorAll("[type=text], textarea")) {
      input.value = input.value.replace(pattern, () => newWord);
    }
    this.element.requestSubmit();
  }

  #getControl(name) {
    return this.element.elements.namedItem(name);
  }

  #updateVisibility() {
    const values = Object.fromEntries(this.fields.map(({ name }) => [name, this.#getControl(name).value.trim()]));
    const visibleFields = this.fields.filter((field, index) => {
      const hidden = field.when ? !field.when(values) : false;
      this.rows[index].hidden = this.#getControl(field.name).disabled = hidden;
      return !hidden;
    });
    return Object.fromEntries(visibleFields.map(({ name }) => [name, values[name]]));
  }
}

function createFieldRow({ name, label, kind, options, optional, placeholder, min, max }, api) {
  const addLabel = (classes, control) => h(`label${classes}`, h("span", label), control);
  const attributes = { name, placeholder, required: !optional };
  const textAttributes = {
    ...attributes,
    dir: "auto",
    autocomplete: "off",
    autocapitalize: "none",
    spellcheck: "false",
  };
  switch (kind) {
    case "word":
      return addLabel(
        ".single",
        addAutocomplete(h("input", { ...textAttributes, type: "text", "aria-label": label }), api),
      );
    case "line":
      return addLabel(".wide", h("input", { ...textAttributes, type: "text" }));
    case "text":
      return addLabel(".wide", h("textarea", { ...textAttributes, rows: 2 }));
    case "number":
      return addLabel(".narrow", h("input", { ...attributes, type: "number", min, max }));
    case "select":
      return addLabel(
        "",
        h(
          "select",
          { name },
          options.map(([value, text]) => h("option", { value }, text)),
        ),
      );
    case "switch": {
      const radios = options.map(([value, text]) => h("label", h("input", { type: "radio", name, value }), text));
      return h("div.field", { role: "radiogroup", "aria-label": label }, h("span", label), h("div.switch", radios));
    }
  }
}
