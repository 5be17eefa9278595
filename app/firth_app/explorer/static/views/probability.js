import { createHint, createPanel, createStatList, createWord } from "../components.js";
import { h } from "../dom.js";
import { pickText } from "../examples.js";
import { formatFixed, formatInteger, formatNumber, formatProbability } from "../format.js";

const TEXTS = [
  "The state of our union is strong. Strong is union our of state the.",
  "It is one of the largest in the world. World the in largest the of one is it.",
];
const MAX_SURPRISAL = 12; // In nats; rendered as the darkest shade.

export default {
  description: "How likely the model finds a text, word by word.",
  fields: async (page) => [{ name: "text", label: "Text", kind: "text", value: await pickText(page, TEXTS) }],

  async render(page, values) {
    const response = await page.api.post("probability", values);
    const createToken = ({ token, log_probability: logProbability, known }) => [
      h(
        "span.token",
        { style: { "--surprisal": Math.min(1, -logProbability / MAX_SURPRISAL) } },
        createWord(token === "</s>" ? "∎" : token),
        h("small", known ? formatProbability(Math.exp(logProbability)) : "unknown"),
      ),
      token === "</s>" && h("br"),
    ];
    return [
      createStatList([
        ["Perplexity", formatNumber(response.perplexity)],
        ["Log probability", formatFixed(response.log_probability, 1)],
        ["Words", formatInteger(response.words)],
        ["Unknown words", formatInteger(response.unknown_words)],
      ]),
      createPanel(
        null,
        h("div.tokens", response.tokens.map(createToken)),
        createHint("A darker shade means a lower probability. ∎ is the end of a sentence."),
      ),
    ];
  },
};
