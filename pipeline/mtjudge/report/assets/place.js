// Where the reader is on a page: kept for Back, Forward and reloading, and kept in sight.

const places = new Map();
let visit;

const allOf = (selector) => [...document.querySelectorAll(`#view :is(${selector})`)];
const FOCUSABLE = "a, button, input, select, summary";

function placeNow() {
  return {
    top: scrollY,
    opened: allOf("details").map((each) => each.open),
    boxes: allOf(".scroll").map((box) => [box.scrollLeft, box.scrollTop]),
    focused: allOf(FOCUSABLE).indexOf(document.activeElement),
  };
}

function returnTo({ top, opened, boxes, focused }) {
  allOf("details").forEach((each, n) => (each.open = opened[n] ?? each.open));
  allOf(".scroll").forEach((box, n) => box.scrollTo(...(boxes[n] ?? [0, 0])));
  scrollTo(0, top);
  allOf(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

// Note the place in the view that is being left, and return any in the one being entered.
function changeVisit() {
  if (visit) places.set(visit, placeNow());
  if (!history.state?.visit) history.replaceState({ visit: Math.random() }, "");
  visit = history.state.visit;
  return places.get(visit) ?? history.state.place;
}

// Whatever is scrolled to must stop below the bar, whose height depends on its lines.
function measureBar() {
  const bar = allOf(".toolbar, nav.sections").find((each) =>
    getComputedStyle(each).position === "sticky");
  document.documentElement.style.setProperty("--stuck", `${bar?.offsetHeight ?? 0}px`);
}

// Bring a table's focused link out from under the bar, the headings and the names.
function keepInSight({ target }) {
  const box = target.closest?.(".scroll");
  if (!box || !target.matches(":focus-visible")) return;
  box.style.scrollPaddingTop = `${box.querySelector("thead")?.offsetHeight ?? 0}px`;
  box.style.scrollPaddingLeft = `${box.querySelector(".name")?.offsetWidth ?? 0}px`;
  for (const each of [box, target]) each.scrollIntoView({ block: "nearest", inline: "nearest" });
}

history.scrollRestoration = "manual";
addEventListener("beforeunload", () => history.replaceState({ visit, place: placeNow() }, ""));
addEventListener("resize", measureBar);
addEventListener("keyup", (event) => event.key === "Tab" && keepInSight(event));
