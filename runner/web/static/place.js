// The place on the page, kept over a reload: how far it is scrolled, and what the review holds.

import { hold } from "./viewport.js";

const left = JSON.parse(sessionStorage.getItem("place"));
sessionStorage.removeItem("place");
let earlier = left?.address === location.hash ? left : null;
let review = null;

if (earlier && !earlier.review) {
  const { top } = earlier;
  hold(() => scrollTo(0, top));
}

addEventListener("hashchange", () => (earlier = null));
addEventListener("pagehide", () => {
  // The browser would go by pixels, which change as files are drawn.
  history.scrollRestoration = "manual";
  const held = review?.element.isConnected ? review.place : null;
  const place = { address: location.hash, top: scrollY, review: held };
  sessionStorage.setItem("place", JSON.stringify(place));
});

/** Makes this the review whose `place` is kept. The first after a reload is given the kept one. */
export function keepPlaceOf(shown) {
  const place = earlier?.review;
  [review, earlier] = [shown, null];
  return place;
}
