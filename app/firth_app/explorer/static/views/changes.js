import { createBarChart, createDotPlot, createLegend, getHueStyle } from "../charts.js";
import {
  createChips,
  createHint,
  createNoteList,
  createPanel,
  createReliabilityBadge,
  createStatList,
  createTable,
  createWord,
} from "../components.js";
import { h } from "../dom.js";
import { createCountField } from "../form.js";
import { formatFixed, formatInteger, formatSigned } from "../format.js";
import { createPairFields, getPair } from "../versions.js";

const SCORE_HELP = "A score is how much further a word moved than others that are as frequent. Click one to see why.";

export default {
  description: "The words that shifted, were added or were removed between two versions, with scores and bias.",
  fields: (page) => [...createPairFields(page), createCountField(15, "Words", 200)],

  async render(page, values) {
    const [before, after] = getPair(page, values);
    const response = await page.api.forVersion(before).get("compare", { with: after, k: values.k });
    const createVocabularyPanel = (model, { results }) =>
      createPanel(
        `Only in ${model}`,
        results.length
          ? createChips(results.map(({ word }) => createWord(word, page.link("neighbours", { model, word }))))
          : createHint("None."),
      );
    const createLink = (word) =>
      createWord(word, page.link("side-by-side", { with: values.with, as: values.as, word }));
    return [
      createStatList([
        ["Shared words", formatInteger(response.shared)],
        ["Lost", formatInteger(response.lost.total)],
        ["Gained", formatInteger(response.gained.total)],
        response.alignment && ["Frequent words' cosine with themselves", formatFixed(response.alignment.similarity)],
      ]),
      response.moved.length > 0 &&
        createPanel("Moved most", createShiftTable(response, createLink), createHint(SCORE_HELP)),
      h(
        "div.columns",
        createVocabularyPanel(before, response.lost),
        createVocabularyPanel(after, response.gained),
        response.scores.length > 0 && createPanel("Scores", createScoreTable(response)),
        response.bias.length > 0 && createPanel("Bias", createBiasChart(response)),
      ),
      createNoteList(response),
    ];
  },
};

function createShiftTable({ model, other, moved }, createLink) {
  const createNeighbourList = (words, series) =>
    h(
      "span",
      { style: getHueStyle(series) },
      words.map((entry, index) => [index > 0 && ", ", createWord(entry)]),
    );
  const createRow = (entry) =>
    h(
      "div",
      createBarChart([{ label: createLink(entry.word), value: entry.score, series: 2 }], moved[0].score),
      createNeighbourList(entry.before, 0),
      createNeighbourList(entry.after, 1),
    );
  const header = ["Word and score", `Neighbours in ${model}`, `Neighbours in ${other}`].map((text) => h("small", text));
  return h("div.shifts", h("div", header), moved.map(createRow));
}

function createScoreTable({ model, other, scores }) {
  const formatCell = (value, format = formatFixed) => (value == null ? "–" : format(value, 1));
  return createTable(
    ["", model, other, "Change"],
    scores.map((row) => [
      row.name,
      formatCell(row.before),
      formatCell(row.after),
      formatCell(row.change, formatSigned),
    ]),
  );
}

function createBiasChart({ model, other, bias }) {
  const rows = bias.map(({ id, before, after }) => {
    const findings = [before, after];
    const marks = findings.flatMap((finding, series) => {
      const centre = (value) => value - finding.ideal;
      return finding ? { value: centre(finding.value), interval: finding.interval?.map(centre), series } : [];
    });
    const label = [h("span", id), createReliabilityBadge(...findings)];
    return { label, marks, text: findings.map((finding) => h("span", finding ? formatFixed(finding.value) : "–")) };
  });
  return [
    createLegend([model, other]),
    createDotPlot(rows),
    createHint("Each probe's distance from no bias, with its 95% interval. The figures are the probes' own values."),
  ];
}
