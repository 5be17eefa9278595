import { createBarChart } from "../charts.js";
import { createHint, createNoteList, createPanel, createWord, createWordLink } from "../components.js";
import { h } from "../dom.js";
import { pickText } from "../examples.js";
import { createCountField, splitWords } from "../form.js";
import { formatProbability } from "../format.js";

const BLANK = /_{2,}|\[MASK\]|<mask>/i;
const TEXTS = [
  "We must reduce the ___ on working families.",
  "She was born in the ___ of London.",
  "It is one of the ___ in the world.",
];

const ignoresOrder = (page) => !page.hasAbility("probability");

export default {
  description: "Write ___ in place of a word, and see what the model expects there.",

  async fields(page) {
    const text = await pickText(page, TEXTS, " ___");
    return [
      { name: "text", label: "Text", kind: "line", value: text },
      { name: "candidates", label: "Only these words", kind: "line", optional: true, placeholder: "any word" },
      createCountField(12),
    ];
  },

  async render(page, { text, candidates, k }) {
    const response = await page.api.post("fill", {
      text,
      k: Number(k),
      candidates: candidates ? splitWords(candidates) : undefined,
    });
    const [before, after] = text.split(BLANK);
    const rows = response.results.map(({ word, probability }, index) => ({
      label: createWordLink(page, word),
      value: probability,
      text: formatProbability(probability),
      series: index ? 0 : 1,
    }));
    return [
      h("p.sentence", { dir: "auto" }, before, h("mark", createWord(response.results[0]?.word ?? "___")), after),
      createPanel(
        "Likeliest words",
        createBarChart(rows),
        createHint("The model took into account: ", createWord(response.context.join(" ") || "nothing")),
        ignoresOrder(page) && createHint("It ignores their order, so it predicts the topic rather than the grammar."),
      ),
      createNoteList(response),
    ];
  },
};
