import { createBarChart, createScoreChart } from "../charts.js";
import { createNoteList, createPanel, createQueryLink } from "../components.js";
import { h } from "../dom.js";
import { pickWord } from "../examples.js";
import { createCountField, createWordField } from "../form.js";
import { formatProbability } from "../format.js";

export default {
  description: "The words that the model predicts around a word, beside the words that could replace it.",
  fields: async (page) => [createWordField(await pickWord(page)), createCountField(15)],

  async render(page, values) {
    const [contexts, neighbours] = await Promise.all([
      page.api.get("contexts", values),
      page.api.get("neighbours", values),
    ]);
    const createLink = (text) => createQueryLink(page, text);
    const toRow = ({ word, probability: p }) => ({ label: createLink(word), value: p, text: formatProbability(p) });
    const contextPanel = createPanel("Expected around it", createBarChart(contexts.results.map(toRow)));
    const neighbourChart = createScoreChart(neighbours.results, createLink, () => 1);
    return [h("div.columns", contextPanel, createPanel("Used like it", neighbourChart)), createNoteList(contexts)];
  },
};
