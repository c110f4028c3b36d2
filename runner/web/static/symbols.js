// A file's symbols in the review, each with its box and with the calls that it breaks.

import { fill, h } from "./dom.js";
import { button, sign } from "./parts.js";
import { headerOf, symbolName } from "./selection.js";
import { number } from "./wording.js";

const AT_FIRST = 12;

// A text file's only label says nothing that its header does not.
export const listsSymbols = (change) => change.symbols.some((symbol) => symbol.name);

export function symbols(change, selection) {
  if (!listsSymbols(change)) return change.breaks.map((each) => h("p.warning.amber", each.text));
  const breaksOf = ({ name }) => change.breaks.filter((each) => each.symbol === name);
  const chip = (symbol) => {
    const { name, kind, origin, destination, marks, frame } = symbol;
    const asides = [
      origin && `from ${origin}`,
      destination && `to ${destination}`,
      frame && "is there as long as any symbol is",
      ...marks,
    ].filter(Boolean);
    const label = h(
      frame ? "span" : "label",
      !frame && selection.checkbox(change, `${symbolName(name)} in ${change.path}`, "symbol", name),
      sign(symbol.change),
      h("span.dim", name ? kind : "top level"),
      name && h("code", name),
      asides.length > 0 && h("span.dim", `(${asides.join(", ")})`),
    );
    const breaks = breaksOf(symbol).map((each) => h("p.break.amber", each.text));
    return h("li", label, breaks);
  };
  const header = headerOf(change) && h("li", headerBox(change, selection));
  const draw = (shown, more) => fill(chips, header || null, shown.map(chip), more);
  const first = change.symbols.filter((each, at) => at < AT_FIRST || breaksOf(each).length);
  const all = () =>
    draw(change.symbols).children[AT_FIRST + Boolean(header)].querySelector("input").focus();
  const rest = change.symbols.length - first.length;
  const chips = h("ul.symbols");
  draw(first, rest > 0 && h("li", button(`${number(rest)} more`, all, { style: "link" })));
  const elsewhere = change.breaks.filter((each) => each.symbol === undefined);
  return [elsewhere.map((each) => h("p.warning.amber", each.text)), chips];
}

export function headerBox(change, selection) {
  const what = headerOf(change);
  return h(
    "label",
    selection.checkbox(change, `${what} of ${change.path}`, "header"),
    sign(change.change),
    h("span.dim", what),
  );
}

/** By path, the task's breaks, each at the symbol that calls or that is called, if one is listed. */
export function breaksByPath({ task, breaks, changes }) {
  const side = (name) => (name ? `task ${name}` : "your workspace");
  const found = new Map();
  for (const each of breaks) {
    const calls = each.used_by === task;
    const [path, name] = calls ? [each.path, each.symbol] : [each.defined_in, each.name];
    const change = changes.find((change) => [change.path, change.origin].includes(path));
    const symbol =
      change?.symbols.find((symbol) => !calls && symbol.origin === name) ??
      change?.symbols.find((symbol) => symbol.name === name) ??
      change?.symbols.findLast((symbol) => name.startsWith(`${symbol.name}.`));
    const caller = `${each.path}${each.symbol && `::${each.symbol}`}, line ${each.line}`;
    const text = calls
      ? `Line ${each.line} uses ${each.name} of ${each.defined_in}, which ${each.reason} in ${side(each.changed_by)}.`
      : `Breaks ${caller}, in ${side(each.used_by)}: it uses ${each.name}, which ${each.reason}.`;
    found.set(change?.path, [...(found.get(change?.path) ?? []), { symbol: symbol?.name, text }]);
  }
  return found;
}
