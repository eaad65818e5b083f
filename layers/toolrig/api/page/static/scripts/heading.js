import { byId } from "./dom.js";

/** `waiting` marks the tab, for a person who has turned to something else. */
export function showTitle(title, waiting = false) {
  byId("title").textContent = title;
  document.title = `${waiting ? "● " : ""}${title} · toolrig`;
}
