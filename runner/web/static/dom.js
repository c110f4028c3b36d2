// Building elements. Every string becomes a text node, so nothing from a task is ever markup.

// Whatever could hide or reorder text, and bytes that are not UTF-8.
const UNSEEN = /([\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}])/u;
const NAMED = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function spelled(character) {
  const code = character.codePointAt(0);
  const hex = (number, width) => number.toString(16).padStart(width, "0");
  if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
    return NAMED[character] ?? `\\x${hex(code & 0xff, 2)}`;
  }
  return code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
}

/** Text as nodes, with unseen characters spelled out, apart from those in `keep`. */
export function visible(text, keep = "") {
  const parts = text.split(UNSEEN);
  // If there are very many, they are spelled out as plain text, without an element for each.
  if (parts.length > 400) return [document.createTextNode(plain(text, keep))];
  return parts.flatMap((part, at) => {
    if (at % 2 && !keep.includes(part)) return h("span.escape", spelled(part));
    return part ? document.createTextNode(part) : [];
  });
}

export function plain(text, keep = "") {
  const safe = (part, at) => (at % 2 && !keep.includes(part) ? spelled(part) : part);
  return text.split(UNSEEN).map(safe).join("");
}

export const prose = (text) => visible(text, "\n\t");

/** h("button.quiet", {onclick}, "Undo"). Children that are false, null or undefined are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) element[key] = value;
      else if (value !== false && value != null) {
        element.setAttribute(key, value === true ? "" : plain(String(value)));
      }
    }
  }
  return add(element, children);
}

function add(element, children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child !== false && child != null) element.append(...visible(String(child)));
  }
  return element;
}

/** Replace the children. Focus goes to the new element with the same `data-focus`. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  element.replaceChildren();
  add(element, children);
  if (focused) {
    const candidates = [...element.querySelectorAll("[data-focus]")];
    candidates.find((each) => each.dataset.focus === focused)?.focus({ preventScroll: true });
  }
  return element;
}

/** Give a parent these children without touching those that stay, so scroll and focus hold. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Keeps each element for as long as the value it was built from stays the same. */
export function keeper(build) {
  let kept = new Map();
  return (values) => {
    const earlier = kept;
    kept = new Map();
    return values.map((value) => {
      const signature = JSON.stringify(value);
      kept.set(signature, earlier.get(signature) ?? build(value));
      return kept.get(signature);
    });
  };
}
