// Default form values drawn from the selected model's vocabulary, for any language or domain.

const VOCABULARY_LIMIT = 10_000;
const PREFERRED_WORDS = ["railroad", "music", "science", "water", "música", "musik", "musique"];

/** Resolve to the set of a version's most frequent words. */
export const getCommonWords = (page, ref = page.model.model) =>
  page.memoize(`common words of ${ref}`, async () => {
    const { results } = await page.unloggedApi.forVersion(ref).get("vocabulary", { limit: VOCABULARY_LIMIT });
    return new Set(results.map((entry) => entry.word));
  });

/** Return a vocabulary entry without its sense tag: duck|NOUN becomes duck. */
export const getSpelling = (page, entry) => (page.hasAbility("senses") ? entry.replace(/\|[^|]*$/, "") : entry);

/** Resolve to the set of frequent words, without sense tags. */
export async function getSpellings(page) {
  const entries = await getCommonWords(page);
  return page.memoize("spellings", () => new Set([...entries].map((entry) => getSpelling(page, entry))));
}

/** Resolve to those of `words` that are among the model's frequent words. */
export async function filterKnown(page, words) {
  const common = await getSpellings(page);
  return words.filter((word) => common.has(word));
}

/** Resolve to `count` frequent words, long ones first. The top 2.5%, mostly function words, come last. */
export async function getContentWords(page, count) {
  const common = [...(await getCommonWords(page))];
  const start = Math.floor(common.length / 40);
  const words = [...common.slice(start), ...common.slice(0, start)];
  const distinct = [...new Set([...words.filter((word) => /^\p{L}{6,20}(\||$)/u.test(word)), ...words])];
  return Array.from({ length: count }, (_, index) => distinct[index % distinct.length]);
}

/** Resolve to the first known word of `preferred` and `PREFERRED_WORDS`, or else to a content word. */
export const pickWord = async (page, preferred = []) =>
  (await filterKnown(page, [...preferred, ...PREFERRED_WORDS]))[0] ?? (await getContentWords(page, 1))[0];

/** Resolve to `count` disjoint groups of up to `size` words, each a seed word and its neighbours. */
export async function getRelatedGroups(page, count, size) {
  const seeds = await getContentWords(page, count);
  const options = { k: size * count, most_frequent: VOCABULARY_LIMIT };
  const { items } = await page.unloggedApi.post("neighbours/batch", { queries: seeds, options });
  const usedWords = new Set(seeds);
  const groupSize = Math.max(1, Math.min(size, Math.floor(page.model.words / count)));
  return seeds.map((seed, index) => {
    const hits = (items[index].answer?.results ?? []).filter((hit) => !usedWords.has(hit.word));
    const group = [seed, ...hits.slice(0, groupSize - 1).map((hit) => hit.word)];
    for (const word of group) usedWords.add(word);
    return group;
  });
}

/** Resolve to the first of `texts` whose words are all known, or else to three content words and `suffix`. */
export async function pickText(page, texts, suffix = "") {
  const common = await getSpellings(page);
  const isCovered = (text) =>
    text.match(/\p{L}+/gu).every((word) => common.has(word) || common.has(word.toLowerCase()));
  return texts.find(isCovered) ?? (await getContentWords(page, 3)).join(" ") + suffix;
}

/**
 * Resolve to a word with a large semantic shift between two versions, preferably a frequent noun. If no word shifted,
 * resolve to any word that both versions have.
 */
export const pickShiftedWord = (page, [before, after]) =>
  page.memoize(`moved from ${before} to ${after}`, async () => {
    const query = { with: after, k: 20, bias: false, most_frequent: VOCABULARY_LIMIT };
    const api = page.unloggedApi.forVersion(before);
    const response = await api.get("compare", query).catch(() => null);
    const shifted = response?.moved ?? [];
    const getCount = (entry) => entry.count_before + entry.count_after;
    const nouns = shifted.filter(({ word }) => /^\p{L}{6,}(?<!ing|ed|ly)$/u.test(word));
    nouns.sort((first, second) => getCount(second) - getCount(first));
    if (shifted.length) return (nouns[0] ?? shifted[0]).word;
    const [earlier, later] = await Promise.all([before, after].map((ref) => getCommonWords(page, ref)));
    const candidates = [await pickWord(page), ...(await getContentWords(page, 500))];
    return candidates.find((word) => earlier.has(word) && later.has(word)) ?? candidates[0];
  });
