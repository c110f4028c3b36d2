// Parts that open on demand, and stay open when their list is drawn anew.

import { call } from "./api.js";
import { load } from "./diff.js";
import { fill, h } from "./dom.js";
import { button } from "./parts.js";
import { number } from "./wording.js";

const AT_FIRST = 12;
const AT_ONCE = 500;

export class Folds {
  #diffs = new Map();
  #lengths = new Map();
  #draw;

  /** `draw` makes elements of the answer to a file's request. By default it is one diff. */
  constructor(draw) {
    this.#draw = draw;
  }

  /** A file's row. Pressing its name loads the diff that `request` names. */
  file(request, name, ...rest) {
    const key = JSON.stringify(request);
    const onclick = () => {
      if (this.#diffs.has(key)) {
        this.#diffs.get(key).remove();
        this.#diffs.delete(key);
      } else {
        this.#diffs.set(key, row.appendChild(h("div.body")));
        load(this.#diffs.get(key), call(...request), this.#draw);
      }
      toggle.setAttribute("aria-expanded", this.#diffs.has(key));
    };
    const toggle = h(
      "button.toggle",
      { onclick, "aria-expanded": String(this.#diffs.has(key)), "data-focus": key },
      name,
    );
    const row = h("li", h("div.line", toggle, rest), this.#diffs.get(key));
    return row;
  }

  /** The first few rows, and a button for more. */
  list(key, values, row) {
    const element = h("ul.touched");
    const draw = (length) => {
      this.#lengths.set(key, length);
      const rest = values.length - length;
      const more =
        rest > 0 &&
        button(`${number(rest)} more`, () => draw(length + AT_ONCE), { style: "link", focus: key });
      return fill(element, values.slice(0, length).map(row), more && h("li.line", more));
    };
    return draw(this.#lengths.get(key) ?? AT_FIRST);
  }
}
