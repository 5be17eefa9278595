import { createDotPlot, createLegend } from "../charts.js";
import { createCommandBlock, createHint, createPanel, createReliabilityBadge, createTable } from "../components.js";
import { h } from "../dom.js";
import { formatCount, formatFixed, formatNumber } from "../format.js";
import { createBaselineField, queryVersions } from "../versions.js";

// Chart titles, each with the kinds of finding that share its axis.
const CHARTS = [
  ["Association tests", ["weat"]],
  ["Association tests in sentences", ["seat"]],
  ["Neutral words' lean", ["direct", "lean", "rnd", "ripa"]],
  ["Residual bias after debiasing", ["clustering", "classifier"]],
  ["Similarity across groups", ["ect", "mac"]],
  ["Sentiment", ["sentiment", "names", "rnsb"]],
];

export default {
  description: "Every built-in probe, for a version beside its debiased child. The vertical line marks no bias.",
  fields: async (page) => [await createBaselineField(page)],

  async render(page, { beside }) {
    const audits = await queryVersions(page, beside, (api) => api.get("bias/audit")).catch((error) => {
      if (!error.message.startsWith("No probe could be run")) throw error;
    });
    if (!audits) return createCustomProbesPanel(page, beside);
    const findings = audits.flatMap((audit, series) => audit.findings.map((finding) => ({ ...finding, series })));
    const getTitle = ({ id }) => CHARTS.find(([, kinds]) => kinds.includes(id.split("/")[0]))?.[0] ?? id;
    const skipped = Object.entries(audits[0].skipped);
    const skippedTitle = `${formatCount(skipped.length, "probe")} could not be run`;
    const charts = [...Map.groupBy(findings, getTitle)].map((entry) => createFindingChart(...entry, audits));
    const debiasCommand = createCommandBlock(`firth debias ${page.model.model} --method hard`);
    const isOriginalOnly = !beside && page.model.algo !== "debiased";
    return [
      isOriginalOnly && createPanel(null, createHint("To see it after debiasing, run this and reload:"), debiasCommand),
      createLegend(audits.map(({ model }) => model)),
      h("div.masonry", charts),
      skipped.length > 0 && h("details", h("summary", skippedTitle), createTable(null, skipped)),
    ];
  },
};

function createCustomProbesPanel(page, beside) {
  const createLink = (view, title) => h("a", { href: page.link(view, { beside }) }, title);
  const subject = beside ? "one of these versions has" : `${page.model.model} has`;
  return createPanel(
    "No built-in probe applies",
    h("p", `Their word lists are English, and ${subject} too few of the words.`),
    h("p", createLink("axis", "Axis"), " and ", createLink("weat", "Association test"), " accept custom word lists."),
    createHint("So does a whole audit, with a suite of your own:"),
    createCommandBlock(`firth bias ${page.model.model} --suite FILE`),
  );
}

function createFindingChart(title, findings, audits) {
  const rows = [...Map.groupBy(findings, (finding) => finding.id)].map(([id, group]) => ({
    label: [h("span", id.replace(/^[sw]eat\//, "")), createReliabilityBadge(...group)],
    marks: group,
    text: group.map(({ value }) => h("span", formatFixed(value))),
  }));
  const createExplanation = ({ series, meaning, caveats }) =>
    createHint(h("b", `${audits[series].model}: `), [meaning, ...caveats].join(" "));
  const { ideal } = findings[0];
  return createPanel(
    title,
    createDotPlot(rows, { origin: ideal }),
    h("details", h("summary", `What these mean (no bias is ${formatNumber(ideal)})`), findings.map(createExplanation)),
  );
}
