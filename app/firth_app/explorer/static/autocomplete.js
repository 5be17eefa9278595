// A combobox that suggests vocabulary entries while the user types.

import { createWord } from "./components.js";
import { h, setChildren } from "./dom.js";
import { formatCompact } from "./format.js";

const MAX_SUGGESTIONS = 8;
const DEBOUNCE_MS = 60;

/** Wrap `input` in an element that lists the completions fetched from `api`. */
export function addAutocomplete(input, api) {
  const list = h("ul", { id: `words-for-${input.name}`, role: "listbox", "aria-label": "Words", hidden: true });
  let words = [];
  let activeIndex = -1;
  let generation = 0; // A response is discarded if this has changed since its request.

  function showSuggestions(entries, hasCounts) {
    generation++;
    words = entries.map((entry) => entry.word);
    const options = entries.map((entry, index) =>
      h(
        "li",
        { id: `${list.id}-${index}`, role: "option", onclick: () => submitSuggestion(index) },
        createWord(entry.word),
        hasCounts && h("small", formatCompact(entry.count)),
      ),
    );
    setChildren(list, options).hidden = !words.length;
    input.ariaExpanded = String(words.length > 0);
    setActive(-1);
  }

  function setActive(index) {
    activeIndex = index;
    for (const option of list.children) option.ariaSelected = String(option === list.children[index]);
    input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
  }

  function submitSuggestion(index) {
    input.value = words[index] ?? input.value;
    showSuggestions([]);
    input.form.requestSubmit();
  }

  input.addEventListener("input", async () => {
    const [requestGeneration, prefix] = [++generation, input.value.trim()];
    setActive(-1);
    await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
    if (requestGeneration !== generation) return;
    // Errors are ignored, because submitting the form reports them.
    const response = prefix ? await api.get("vocabulary", { prefix, limit: MAX_SUGGESTIONS }).catch(() => null) : null;
    if (requestGeneration === generation) showSuggestions(response?.results ?? [], !response?.counts_estimated);
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step && words.length)
      setActive(activeIndex < 0 && step < 0 ? words.length - 1 : (activeIndex + step + words.length) % words.length);
    else if (event.key === "Enter") submitSuggestion(activeIndex);
    else if (event.key === "Escape") showSuggestions([]);
    else return;
    event.preventDefault();
  });
  input.addEventListener("blur", () => showSuggestions([]));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Keep the focus in the input.

  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  return h("div.autocomplete", input, list);
}
