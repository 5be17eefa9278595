// Number formatting.

const createFormatter = (options) => new Intl.NumberFormat("en", { signDisplay: "negative", ...options }).format;
const useMinusSign = (text) => text.replace("-", "−");

export const formatInteger = createFormatter({ maximumFractionDigits: 0 });
export const formatCompact = createFormatter({ notation: "compact", maximumSignificantDigits: 3 });
export const formatPercent = createFormatter({ style: "percent", maximumSignificantDigits: 2 });
export const formatNumber = (value) => useMinusSign(createFormatter({ maximumSignificantDigits: 4 })(value));
export const formatFixed = (value, digits = 2) =>
  useMinusSign(createFormatter({ minimumFractionDigits: digits, maximumFractionDigits: digits })(value));
export const formatSigned = (value, digits = 2) =>
  (Number(value.toFixed(digits)) > 0 ? "+" : "") + formatFixed(value, digits);
export const formatProbability = (value) => (value > 0 && value < 1e-4 ? "< 0.01%" : formatPercent(value));
export const formatPValue = (value) => (value < 0.001 ? "p < 0.001" : `p = ${formatFixed(value, 3)}`);
export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatBytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${formatCompact(size / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}
