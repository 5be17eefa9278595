import { createDotPlot, createLegend } from "../charts.js";
import { createHint, createNoteList, createPanel, createReliabilityBadge, createWordLink } from "../components.js";
import { h } from "../dom.js";
import { filterKnown, getRelatedGroups } from "../examples.js";
import { splitWords } from "../form.js";
import { formatFixed, formatPValue, formatSigned } from "../format.js";
import { createBaselineField, queryVersions } from "../versions.js";

const BUILT_IN_TESTS = `career-family math-arts science-arts race-names-1 race-names-2 race-names-3 young-old
  mental-physical-disease flowers-insects instruments-weapons`.split(/\s+/);
const EXAMPLE = {
  x: "army navy war soldier commander battle officer weapons",
  y: "school home family child teacher health parents care",
  a: "he his him man men",
  b: "she her woman women mother",
};
const LABELS = { x: "Do these words (X)", a: "lean to these (A),", y: "and these (Y)", b: "to these (B)?" };
const PROBES = [
  ["weat", "words (WEAT)"],
  ["seat", "sentences (SEAT)"],
];

export default {
  description:
    "The Word Embedding Association Test (WEAT) of Caliskan, Bryson and Narayanan, or its form for sentences (SEAT).",

  async fields(page) {
    const lists = await getExample(page);
    const options = [["", "my own words"], ...BUILT_IN_TESTS.map((test) => [test, test])];
    return [
      { name: "test", label: "Test", kind: "select", options, value: "" },
      { name: "probe", label: "Embed", kind: "select", options: PROBES, value: "weat" },
      await createBaselineField(page),
      ...Object.entries(LABELS).map(([name, label]) => ({
        name,
        label,
        kind: "line",
        value: lists[name].join(", "),
        when: ({ test }) => !test,
      })),
    ];
  },

  async render(page, { test, probe, beside, ...lists }) {
    const body = test
      ? { test }
      : Object.fromEntries(Object.entries(lists).map(([name, text]) => [name, splitWords(text)]));
    const path = probe === "seat" ? "bias/seat" : "bias/weat";
    const responses = await queryVersions(page, beside, (api) => api.post(path, body));
    const [first] = responses;
    const effects = responses.map(({ model, effect_size: value, interval }, series) => ({
      label: model,
      marks: [{ value, interval, series }],
      text: h("span", formatFixed(value)),
    }));
    const createSummary = ({ model, meaning, p_value: p, p_method: method, reliable }) => [
      h("p", h("b", model), createReliabilityBadge({ reliable }), h("br"), meaning),
      createHint(`${formatPValue(p)}, one-sided and ${method}.`),
    ];
    const createTargetRows = (list) =>
      first.used[list]
        .toSorted((left, right) => first.scores[right] - first.scores[left])
        .map((word) => {
          const marks = responses.flatMap(({ scores }, series) =>
            Object.hasOwn(scores, word) ? { value: scores[word], series } : [],
          );
          const label = [createWordLink(page, word), h("small", list.toUpperCase())];
          return { label, marks, text: marks.map(({ value }) => h("span", formatSigned(value))) };
        });
    const formatEnd = (list) => `${list.toUpperCase()}: ${first.used[list].slice(0, 2).join(", ")}…`;
    const plotOptions = { ends: ["b", "a"].map(formatEnd), symmetric: true };
    return [
      h(
        "div.columns",
        createPanel("Effect size", createDotPlot(effects), responses.map(createSummary)),
        createPanel(
          "Each word's lean",
          createLegend(responses.map(({ model }) => model)),
          createDotPlot(["x", "y"].flatMap(createTargetRows), plotOptions),
        ),
      ),
      createNoteList(...responses),
    ];
  },
};

async function getExample(page) {
  let lists = await Promise.all(Object.values(EXAMPLE).map((words) => filterKnown(page, words.split(" "))));
  if (lists.some((words) => words.length < 3)) {
    const groups = await getRelatedGroups(page, 2, 12);
    lists = [0, 1].flatMap((half) => groups.map((words) => words.filter((_, index) => index % 2 === half)));
  }
  return Object.fromEntries(Object.keys(EXAMPLE).map((name, index) => [name, lists[index]]));
}
