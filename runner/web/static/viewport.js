// Putting off work until its place nears the screen, so that a long page stays fast.

const waiting = new WeakMap();
const observer = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && now(entry.target)),
  { rootMargin: "800px 0px" },
);

/** The element stays about `height` pixels high until `work` has filled it. */
export function whenNear(element, height, work) {
  element.style.minHeight = `${height}px`;
  waiting.set(element, work);
  observer.observe(element);
  return element;
}

let held = null;
const resizing = new ResizeObserver(() => held?.());
for (const type of ["wheel", "pointerdown", "keydown", "hashchange"]) {
  addEventListener(type, () => (held = null), { capture: true, passive: true });
}

/** Scroll, and scroll again whenever the page grows or shrinks, until the user moves on. */
export function hold(scroll) {
  held = scroll;
  resizing.observe(document.body);
  scroll();
}

export const scrollAndHold = (element) => hold(() => element.scrollIntoView());

export async function now(element) {
  const work = waiting.get(element);
  if (!work) return;
  waiting.delete(element);
  observer.unobserve(element);
  await work();
  element.style.minHeight = "";
}
