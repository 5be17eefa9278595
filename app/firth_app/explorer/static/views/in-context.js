import { createBarChart } from "../charts.js";
import { createNoteList, createPanel, createWord } from "../components.js";
import { h } from "../dom.js";
import { filterKnown, getContentWords } from "../examples.js";
import { createWordField } from "../form.js";

const LAYERS = ["Letters alone, without the context", "First LSTM layer", "Second LSTM layer"];
const EXAMPLE = ["state", "Each state has its own laws.", "I will state the facts."];

export default {
  description: "One word in two sentences. The more its meaning differs, the lower the cosine.",

  async fields(page) {
    const [target, ...others] = await getContentWords(page, 5);
    const isEnglish = (await filterKnown(page, ["state", "the"])).length === 2;
    const [query, a, b] = isEnglish
      ? EXAMPLE
      : [target, [others[0], others[1], target].join(" "), [target, others[2], others[3]].join(" ")];
    return [
      createWordField(query),
      { name: "a", label: "In this", kind: "line", value: a },
      { name: "b", label: "and in this", kind: "line", value: b },
    ];
  },

  async render(page, values) {
    const response = await page.api.post("in-context/similarity", values);
    const highlightSpan = (text, { start, end }) => {
      const sliceText = (from, to) => [...text].slice(from, to).join(""); // The API's offsets are in code points.
      return h(
        "p.sentence",
        { dir: "auto" },
        sliceText(0, start),
        h("mark", createWord(sliceText(start, end))),
        sliceText(end),
      );
    };
    const rows = [
      { label: h("b", "All layers together"), value: response.score, series: 1 },
      ...response.layer_scores.map((value, layer) => ({ label: h("span", LAYERS[layer]), value })),
    ];
    return [
      h("div", highlightSpan(values.a, response.a), highlightSpan(values.b, response.b)),
      createPanel("Cosine of the two uses", createBarChart(rows, 1)),
      createNoteList(response),
    ];
  },
};
