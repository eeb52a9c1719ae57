// Number and text formatting.

function createFormatter(options) {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => format(value).replace("-", "−");
}

const createFixedFormatters = (options) =>
  [0, 1, 2].map((digits) =>
    createFormatter({ minimumFractionDigits: digits, maximumFractionDigits: digits, ...options }),
  );

const FIXED_FORMATTERS = createFixedFormatters({});
const SIGNED_FORMATTERS = createFixedFormatters({ signDisplay: "exceptZero" });
const formatAbbreviated = createFormatter({ notation: "compact", maximumSignificantDigits: 3 });

export const formatNumber = (value, decimals = 0) => FIXED_FORMATTERS[decimals](value);

export const formatSigned = (value, decimals = 0) => SIGNED_FORMATTERS[decimals](value);

export const formatPercent = createFormatter({ style: "percent", maximumFractionDigits: 1 });

/** Format `value` in at most six characters, abbreviating it if needed. */
export function formatCompact(value, decimals = 0) {
  const text = formatNumber(value, decimals);
  return text.length <= 6 ? text : formatAbbreviated(value);
}

export const formatCount = (count, noun, plural = `${noun}s`) =>
  `${formatNumber(count)} ${count === 1 ? noun : plural}`;

export const formatDate = (isoText) =>
  new Date(isoText).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const formatResult = ({ score, moves }) => `${formatNumber(score)} points in ${formatCount(moves, "move")}`;

export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const formatSentence = (text) => capitalize(text) + (/[.?]$/.test(text) ? "" : ".");

export const VERDICT_SYMBOLS = { inaccuracy: "?!", mistake: "?", blunder: "??" };

/** Subtract after rounding, so that a displayed difference matches its displayed operands. */
export const subtractRounded = (left, right, decimals) => left.toFixed(decimals) - right.toFixed(decimals);

/**
 * Return, for each column, null or its `value`, its texts and a bar length `fraction` in [0, 1].
 * `unit.is_absolute` means that 0 is a true origin, so nearly equal values get nearly equal bars.
 */
export function formatColumnValues({ values, unit }) {
  const knownValues = values.filter((value) => value !== null);
  const max = Math.max(...knownValues);
  const min = Math.min(...knownValues, unit.is_absolute ? 0.8 * max : max);
  const formatValue = (value) => ({
    value,
    fraction: max > min ? 0.05 + (0.95 * (value - min)) / (max - min) : 1,
    shortText: formatCompact(value, unit.decimals),
    text: formatNumber(value, unit.decimals),
    shortGapText: formatCompact(subtractRounded(value, max, unit.decimals), unit.decimals),
    gapText: formatSigned(subtractRounded(value, max, unit.decimals), unit.decimals),
  });
  return values.map((value) => (value === null ? null : formatValue(value)));
}
