import { createBarChart } from "../charts.js";
import { createHint, createNoteList, createPanel, createWord } from "../components.js";
import { h } from "../dom.js";
import { pickText } from "../examples.js";
import { createCountField, createSwitchField } from "../form.js";
import { formatFixed } from "../format.js";

const TEXTS = ["war with Germany and Japan", "music and art", "science and history"];
const MAX_TEXT_LENGTH = 600;

export default {
  description: "Search the model's documents or the collection's records. Click one to find others like it.",

  async fields(page) {
    const [first] = (await page.unloggedApi.get("documents", { limit: 1 })).results;
    const text = page.model.words > 0 ? await pickText(page, TEXTS) : getFirstWords(first.fields);
    const fields = [
      createSwitchField("by", "Like", { text: "A text", id: "A document" }, text ? "text" : "id"),
      { name: "text", label: "Text", kind: "line", value: text, when: ({ by }) => by === "text" },
      { name: "id", label: "Document's id", kind: "line", value: first.id, when: ({ by }) => by === "id" },
    ];
    const example = Object.entries(first.fields).findLast(([, value]) => String(value).length <= 30);
    if (example) {
      const placeholder = JSON.stringify({ [example[0]]: [example[1]].flat()[0] });
      fields.push({ name: "filter", label: "Filter", kind: "line", optional: true, placeholder });
    }
    return [...fields, createCountField(10)];
  },

  async render(page, { text, id, k, filter }) {
    const query = { text, id, k: Number(k) };
    try {
      if (filter) query.filter = JSON.parse(filter);
    } catch (error) {
      return h("div.error", { role: "alert" }, `The filter is not valid JSON: ${error.message}`);
    }
    const response = await page.api.post("search", query);
    if (!response.results.length) return [createHint("No document matches."), createNoteList(response)];
    const createLink = (id) => createWord(id, page.link("documents", { by: "id", id, k, ...(filter && { filter }) }));
    if (!response.results.some(({ excerpt, fields }) => excerpt || Object.keys(fields).length > 0)) {
      const rows = response.results.map(({ id, score }) => ({ label: createLink(id), value: score }));
      const flag = h("code", { style: { "white-space": "nowrap" } }, "--excerpt 200");
      const excerptHint =
        page.hasAbility("texts") &&
        createHint("This model stores only document ids. To see excerpts, train with ", flag, ".");
      return [createPanel("Nearest documents, by cosine", createBarChart(rows), excerptHint), createNoteList(response)];
    }
    const hits = response.results.map((hit) => createHit(hit, createLink(hit.id), response.text_fields));
    return [h("ol.documents", hits), createNoteList(response)];
  },
};

/** Return the first words of the longest string in a record's `fields`. */
function getFirstWords(fields) {
  const strings = Object.values(fields).filter((value) => typeof value === "string");
  const [longest = ""] = strings.sort((first, second) => second.length - first.length);
  return longest.split(/\s+/, 6).join(" ");
}

function createHit({ score, fields, passage, excerpt }, link, textFields) {
  const text = passage || excerpt || textFields.map((name) => fields[name] ?? "").join(" ");
  const otherFields = Object.entries(fields).filter(([name]) => !textFields.includes(name));
  const formatField = ([name, value]) => `${name}: ${[value].flat().join(", ")}`;
  return h(
    "li.panel",
    h(
      "h3",
      link,
      h("span.meter", { style: { "--fraction": `${100 * score}%` } }),
      h("data", { value: score }, formatFixed(score)),
    ),
    otherFields.length > 0 && h("small", { dir: "auto" }, otherFields.map(formatField).join(" · ")),
    text.trim() && h("p", { dir: "auto" }, text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text),
  );
}
