// Components that the views share.

import { h } from "./dom.js";
import { formatInteger } from "./format.js";

const MAX_WORDS_LISTED = 12;

const wrapEach = (tag, items) => items.map((item) => h(tag, item));

/** A word, linked if `href` is given. Right-to-left text is isolated from the surrounding text. */
export const createWord = (text, href) => h(href ? "a.word" : "span.word", { href, dir: "auto" }, text);

/** A word that links to its neighbours, if the model has vectors. */
export const createWordLink = (page, text) =>
  createWord(text, page.hasAbility("vectors") && page.link("neighbours", { word: text }));

/** A word that links to the current view, with that word as the query. */
export const createQueryLink = (page, text) => createWord(text, page.with({ word: text }));

/** A badge that is displayed if any of `results` is marked as unreliable. */
export const createReliabilityBadge = (...results) =>
  results.some((result) => result?.reliable === false) && h("span.badge", "unreliable");

/** A bordered section with an optional title. */
export const createPanel = (title, ...content) => h("section.panel", title && h("h2", title), content);

/** A paragraph of secondary text. */
export const createHint = (...content) => h("p.hint", content);

/** A row of statistics, from [label, value, detail] entries. Falsy entries are skipped. */
export const createStatList = (rows) =>
  h(
    "dl.stats",
    rows
      .filter(Boolean)
      .map(([label, value, detail]) => h("div", h("dt", label), h("dd", value), detail && h("dd.hint", detail))),
  );

/** A wrapping row of words or buttons. */
export const createChips = (...content) => h("p.chips", content);

/** A scrollable table. `header` may be null. */
export function createTable(header, rows) {
  const createRow = (tag, cells) => h("tr", wrapEach(tag, cells));
  const body = rows.map((cells) => createRow("td", cells));
  return h("div.scrollable", h("table", header && h("thead", createRow("th", header)), h("tbody", body)));
}

/** A list of the responses' caveats, and of the words that were omitted, respelled or composed from subwords. */
export function createNoteList(...responses) {
  const listWords = (words) =>
    words.slice(0, MAX_WORDS_LISTED).join(", ") +
    (words.length > MAX_WORDS_LISTED ? ` and ${formatInteger(words.length - MAX_WORDS_LISTED)} more` : "");
  const lines = responses.flatMap((response) => {
    const unknownWords = [...new Set([...(response.unknown ?? []), ...Object.values(response.missing ?? {}).flat()])];
    const respelt = Object.entries(response.spellings ?? {})
      .filter(([query, entry]) => query.toLowerCase() !== entry.toLowerCase())
      .map(([query, entry]) => `${query} as ${entry}`);
    return [
      ...(response.caveats ?? response.notes ?? []),
      unknownWords.length > 0 && `Left out, because the model lacks them: ${listWords(unknownWords)}.`,
      respelt.length > 0 && `Read ${listWords(respelt)}.`,
      response.from_subwords?.length > 0 && `Made from subwords: ${listWords(response.from_subwords)}.`,
    ];
  });
  const distinct = [...new Set(lines.filter(Boolean))];
  return distinct.length > 0 && h("ul.notes", wrapEach("li", distinct));
}

/** A shell command with a copy button. */
export function createCommandBlock(text) {
  const code = h("code", text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    if (!navigator.clipboard) return; // Unavailable over plain HTTP, except on localhost. The text stays selected.
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
  };
  return h("div.command", h("pre", { tabindex: 0 }, code), h("button", { type: "button", onclick: copy }, "Copy"));
}
