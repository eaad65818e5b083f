// Keeps the newest text in view, unless the person has scrolled up to read.

import { byId } from "../dom.js";

const NEAR_END_PX = 48;
const scroller = byId("scroller");
const latest = byId("latest");
let following = true;
let lastTop = 0;

const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;

export function scrollToLatest() {
  following = true;
  keepInView();
}

export function keepInView() {
  if (following) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  latest.hidden = atEnd();
}

scroller.addEventListener("scroll", () => {
  following = atEnd() || (following && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
  latest.hidden = atEnd();
});
latest.addEventListener("click", () => {
  scrollToLatest();
  scroller.focus();
});
new ResizeObserver(keepInView).observe(scroller);
