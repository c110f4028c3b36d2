// Drawing a diff: side by side on a wide screen, in one column on a narrow one.

import { fill, h, visible } from "./dom.js";
import { now, whenNear } from "./viewport.js";
import { remark } from "./parts.js";

const ROWS_AT_ONCE = 150;
const ROW_HEIGHT = 20;
const LONGEST_PIECE = 20_000;
const wide = matchMedia("(min-width: 1024px)");
const drawings = new WeakMap();
const newest = new WeakMap();

wide.onchange = () => document.querySelectorAll(".diff").forEach((each) => drawings.get(each)());

/** `tick(hunk)` gives a hunk's checkbox, and `onLine` makes line numbers buttons. */
export function diff(shown, { tick, onLine } = {}) {
  if (shown.omitted) return remark(`Not shown: ${shown.omitted}.`);
  if (!shown.hunks.length) return remark("No line changed.");
  const element = h("div.diff");
  const rows = shown.hunks.flatMap((hunk) => hunk.rows);
  // A new or deleted file would leave one side blank.
  const twoSided = [0, 1].every((side) => rows.some((row) => row.length === 1 || row[side]));
  const bare = !twoSided && shown.hunks.length === 1 && !tick?.(shown.hunks[0]);
  const draw = () => {
    const split = wide.matches && twoSided && rows.some((row) => row.length > 1);
    const items = shown.hunks.flatMap((hunk) =>
      (bare ? [] : [hunk]).concat(split ? hunk.rows : inOneColumn(hunk.rows)),
    );
    const line = (item) => (item.rows ? header(item, tick) : drawRow(item, split, onLine));
    const blocks = [];
    for (let at = 0; at < items.length; at += ROWS_AT_ONCE) {
      const [block, own] = [h("div"), items.slice(at, at + ROWS_AT_ONCE)];
      blocks.push(whenNear(block, own.length * ROW_HEIGHT, () => fill(block, own.map(line))));
    }
    element.classList.toggle("split", split);
    fill(element, blocks);
    now(blocks[0]);
  };
  drawings.set(element, draw);
  draw();
  return element;
}

/** In each run of changed lines, all the old ones come before the new. */
function inOneColumn(rows) {
  const result = [];
  let added = [];
  for (const row of [...rows, null]) {
    if (row?.length === 2) {
      if (row[0]) result.push([row[0]]);
      if (row[1]) added.push([row[1]]);
      continue;
    }
    for (const each of added) result.push(each);
    if (row) result.push(row);
    added = [];
  }
  return result;
}

function header(hunk, tick) {
  if (!hunk.number) return null;
  const box = tick?.(hunk);
  return h(
    box ? "label.hunk" : "div.hunk",
    box,
    h("span", `Hunk ${hunk.number}`),
    h("code", hunk.symbol),
  );
}

function drawRow(cells, split, onLine) {
  const [left, right] = [cells[0], cells.at(-1)];
  if (!split) return h("div.row", gutter(left, 0, onLine), gutter(left, 1, onLine), code(left));
  return h("div.row", gutter(left, 0, onLine), code(left), gutter(right, 1, onLine), code(right));
}

const kindOf = (cell) => (!cell ? "blank" : !cell[0] ? "added" : !cell[1] ? "removed" : "same");

function gutter(cell, side, onLine) {
  const name = `.number.${kindOf(cell)}`;
  if (!cell?.[side] || !onLine) return h(`span${name}`, cell?.[side]);
  const text = () => cell[2].map(([piece, style]) => (style === "aside" ? "" : piece)).join("");
  const onclick = () => onLine({ line: cell[1] ?? cell[0], removed: !cell[1], text: text() });
  // Left out of the tab order. With the keyboard, the file's note button asks for a line number.
  return h(
    `button${name}`,
    { tabindex: -1, title: "Ask for changes on this line", onclick },
    cell[side],
  );
}

function code(cell) {
  const kind = kindOf(cell);
  const tag = { added: "ins", removed: "del" }[kind] ?? "span";
  return h(`${tag}.code.${kind}`, cell?.[2].map(piece));
}

function piece([text, style]) {
  if (text.length <= LONGEST_PIECE) {
    return style ? h("span", { class: style }, visible(text, "\t")) : visible(text, "\t");
  }
  const onclick = () => more.replaceWith(...visible(text.slice(LONGEST_PIECE), "\t"));
  const more = h("button.link", { onclick }, "Show the rest of this line");
  return [piece([text.slice(0, LONGEST_PIECE), style]), more];
}

/**
 * Fill `place` with what `draw` makes of an answer, or with why there is none, unless a newer
 * one was asked for meanwhile. Resolves to false if it is worth asking again.
 */
export async function load(place, answer, draw = diff) {
  newest.set(place, answer);
  if (!place.children.length) fill(place, remark("Loading…"));
  await answer.catch(() => {});
  if (newest.get(place) !== answer) return true;
  try {
    fill(place, draw(await answer));
    return true;
  } catch (error) {
    fill(place, remark(error.message));
    return false;
  }
}
