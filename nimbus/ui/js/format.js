// Figures as people read them. An unknown figure is a dash, never a zero.

export const UNKNOWN = "–";
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");
const known = (format) => (value) => (value == null ? UNKNOWN : format(value));

export const count = known(whole.format);
export const number = known((value) => (Math.abs(value) < 1000 ? digits : short).format(value));
export const rate = known(
  (value) => `${number(value < 10 ? Math.round(value * 10) / 10 : value)}/s`,
);
export const percent = known((share) => `${Math.round(share * 100)}%`);

export const millis = known((ms) => {
  if (ms >= 999.5) return `${digits.format(ms / 1000)} s`;
  if (ms >= 0.9995 || ms === 0) return `${digits.format(ms)} ms`;
  return ms >= 0.001 ? `${digits.format(ms * 1e3)} µs` : `${digits.format(ms * 1e6)} ns`;
});

export const bytes = known((size) => {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${digits.format(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

export const duration = known((seconds) => {
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days > 0) return `${days} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${Math.max(0, Math.floor(seconds))} s`;
});

/** In the browser's time zone, with the date unless it is today. */
export function time(ms) {
  const date = new Date(ms);
  const clock = date.toLocaleTimeString("en-GB");
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock}`;
}

export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const firstLine = (text) => text.trimStart().split("\n", 1)[0].trimEnd();
export const clipped = (text, length) =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A few names, and how many more there are. */
export function some(names, shown = 3) {
  const rest = names.length - shown;
  return names.slice(0, shown).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
