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
const resizing = new ResizeObserver(() => held?.scrollIntoView());
for (const type of ["wheel", "pointerdown", "keydown", "hashchange"]) {
  addEventListener(type, () => (held = null), { capture: true, passive: true });
}

/** Scroll to an element and stay there while its neighbours fill, until the user moves on. */
export function scrollAndHold(element) {
  held = element;
  resizing.observe(document.body);
  element.scrollIntoView();
}

export async function now(element) {
  const work = waiting.get(element);
  if (!work) return;
  waiting.delete(element);
  observer.unobserve(element);
  await work();
  element.style.minHeight = "";
}
