// Small pieces of English.

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A message may begin with the name of a file, which must keep its case. A name has more than
// letters, or is what a verb or a colon follows.
const WORD = /^[a-z]+[,.;?]?(\s|$)/;
const SUBJECT =
  /^\S+ (?:is|was|are|were|has|had|does|would|will|cannot|could|changed|stays|holds|lies|names|needs|leads|no longer|already)\b/;
const PRONOUN = /^(it|this|that|these|there|they|you|nothing|what) /;

export function capital(text, paths = []) {
  if (paths?.some((path) => text.startsWith(`${path} `))) return text;
  if (!WORD.test(text) || (SUBJECT.test(text) && !PRONOUN.test(text))) return text;
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function some(names, most = 8) {
  const more = names.length > most ? ` and ${number(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + more;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: today ? undefined : "medium" });
}

export function oneLine(text, width = 120) {
  const letters = [
    ...text
      .slice(0, 4 * width)
      .trim()
      .split(/\s+/)
      .join(" "),
  ];
  return letters.length > width ? `${letters.slice(0, width - 1).join("")}…` : letters.join("");
}
