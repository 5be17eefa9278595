import { createBarChart, createLineChart } from "../charts.js";
import { createCommandBlock, createHint, createPanel, createStatList } from "../components.js";
import { h } from "../dom.js";
import { formatBytes, formatCompact, formatFixed, formatInteger, formatPercent } from "../format.js";
import { describeVersion } from "../versions.js";

const MAX_ANCESTORS = 20;

export default {
  description: "What this version holds, and how it was made.",

  async render(page) {
    const card = await page.api.get("");
    const seconds = Object.values(card.seconds).reduce((sum, duration) => sum + duration, 0);
    const { index } = card;
    // A static text model has its own tokenizer, so `card.tokenizer` does not describe it.
    const prefixed = card.static_text ?? {
      ...prefixKeys("tokenizer", card.tokenizer),
      ...prefixKeys("subwords", card.subwords),
    };
    const options = { ...card.options, ...prefixed };
    return [
      createStatList([
        ["Algorithm", card.algo, card.static_text && "static text model"],
        ["Words", formatInteger(card.words), card.static_text && "others are composed from pieces"],
        card.dim > 0 && ["Dimensions", formatInteger(card.dim)],
        card.tokens && ["Tokens read", formatCompact(card.tokens)],
        seconds > 0 && ["Build time", `${formatCompact(seconds)} s`],
        ["On disk", formatBytes(card.size)],
        index && ["Search", index.exact ? "exact" : `${formatPercent(index.recall)} recall`],
      ]),
      h(
        "div.columns",
        h(
          "div.stack",
          card.losses.length > 0 && createPanel("Loss", createLossChart(card.losses)),
          createPanel("Scores", createScoreCharts(card)),
          createPanel("Corpus", createCorpusHint(card)),
        ),
        h(
          "div.stack",
          createPanel("Lineage", await createLineage(page, card)),
          createPanel("Options", createOptions(options)),
        ),
      ),
    ];
  },
};

const prefixKeys = (prefix, fields) =>
  Object.fromEntries(Object.entries(fields ?? {}).map(([name, value]) => [`${prefix}.${name}`, value]));

const createLossChart = (losses) =>
  losses.length > 1
    ? createLineChart([["loss", losses]], "Loss")
    : h("p", `${formatFixed(losses[0])}, in its only epoch.`);

function createOptions(options) {
  const items = Object.entries(options).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return h("div", h("dt", name), h("dd", { title: text }, text));
  });
  return h("dl.settings", items);
}

const createCorpusHint = ({ model }) => [
  createHint("File names and word lists are not served. To see them, run this on the server:"),
  createCommandBlock(`firth show ${model}`),
];

function createScoreCharts({ model, scores, epoch_scores: byEpoch, dim }) {
  const names = Object.keys(scores);
  const evalCommand = dim > 0 && createCommandBlock(`firth eval ${model} questions-words.txt`);
  if (!names.length) return [createHint("None was recorded with this version."), evalCommand];
  const toRow = ([name, value], series) => ({ label: h("span", name), value, text: formatFixed(value, 1), series });
  const curves = names
    .filter((name) => byEpoch.every((epoch) => name in epoch))
    .map((name) => [name, byEpoch.map((epoch) => epoch[name])]);
  const hasCurves = byEpoch.length > 1 && curves.length > 0;
  return [createBarChart(Object.entries(scores).map(toRow), 100), hasCurves && createLineChart(curves, "Scores")];
}

async function createLineage(page, card) {
  const ancestors = [card];
  while (ancestors[0].parent && ancestors.length <= MAX_ANCESTORS) {
    const { ref, digest } = ancestors[0].parent;
    const parent = await describeVersion(page, ref);
    ancestors.unshift(parent?.digest === digest ? parent : { model: ref }); // Another store may reuse the REF.
  }
  const createItem = ({ model, algo, options, created_at: createdAt, digest }) => {
    if (!digest) return h("li", h("b", model), createHint("not in this store"));
    const date = new Date(createdAt).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const label = model === card.model ? h("b", model) : h("a", { href: page.link("card", { model }) }, model);
    return h("li", label, createHint([algo, options.method, date].filter(Boolean).join(" · ")));
  };
  return [
    h("ol.lineage", ancestors.map(createItem)),
    createHint("Digest ", h("code", { title: card.digest }, card.digest.slice(0, 23))),
  ];
}
