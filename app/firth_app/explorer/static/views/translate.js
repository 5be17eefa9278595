import { createScoreChart } from "../charts.js";
import { createHint, createNoteList, createPanel, createQueryLink, createWord } from "../components.js";
import { h } from "../dom.js";
import { pickWord } from "../examples.js";
import { createCountField, createWordField } from "../form.js";

export default {
  description: "A word's neighbours in the model that this one was aligned with, which may be in another language.",
  fields: async (page) => [createWordField(await pickWord(page)), createCountField(15, "Results", 100)],

  async render(page, values) {
    const { target } = page.model.options;
    const [neighbours, translations] = await Promise.all([
      page.api.get("neighbours", values),
      page.api.get("translate", { ...values, with: target }),
    ]);
    const createLink = (text) => createWord(text, page.link("neighbours", { model: target, word: text }));
    const targetChart = createScoreChart(translations.results, createLink, () => 1);
    const sourceChart = createScoreChart(neighbours.results, (text) => createQueryLink(page, text));
    const hint = createHint("The ranking penalises hubs: words near all others.");
    const panels = [createPanel(`In ${target}`, targetChart, hint), createPanel(`In ${neighbours.model}`, sourceChart)];
    return [h("div.columns", panels), createNoteList(translations)];
  },
};
