// Messages that are displayed instead of a result.

import { ApiError, apiKey } from "./api.js";
import { createChips, createCommandBlock, createHint, createWord } from "./components.js";
import { h } from "./dom.js";

/** An alert for `error`. For an unknown word, it has buttons that correct the word in `form`. */
export function createErrorMessage(error, form) {
  if (!(error instanceof ApiError)) reportError(error);
  const { word: unknown, suggestions } = error.fields ?? {};
  const choices = (form ? (suggestions ?? []) : []).map((suggestion) =>
    h("button", { type: "button", onclick: () => form.replaceWord(unknown, suggestion) }, createWord(suggestion)),
  );
  return h("div.error", { role: "alert" }, h("p", error.message), choices.length > 0 && createChips("Try", choices));
}

/** A form that stores an API key and then calls `retry`. A previously stored key is cleared. */
export function createApiKeyPrompt(retry) {
  const wasRejected = Boolean(apiKey.get());
  apiKey.clear();
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(input.value.trim());
    retry();
  };
  return h(
    "section.welcome",
    h("h1", "This server needs an API key"),
    wasRejected && h("p.error", { role: "alert" }, "That key is not one of this server's."),
    h("form", { onsubmit }, h("label.wide", h("span", "API key"), input), h("button.primary", "Continue")),
    createHint("It is kept until this tab closes, and is never part of a link or of a curl command."),
  );
}

/** Instructions for creating a model. `unavailable` maps the names of unreadable models to their errors. */
export function createEmptyStoreMessage(unavailable) {
  const createStep = (title, text) => [h("h2", title), createCommandBlock(text)];
  return h(
    "section.welcome",
    h("h1", "No models yet"),
    h("p", "Make one in the store that this server reads, and then reload this page."),
    Object.values(unavailable).map((reason) => h("p.error", reason)),
    createStep("Train the demo models, on the State of the Union addresses", "firth demo --no-serve"),
    createStep("Train on your own text", "firth train corpus.txt --name mine"),
    createStep("Import word2vec, GloVe or fastText vectors", "firth import vectors.bin --name mine"),
  );
}
