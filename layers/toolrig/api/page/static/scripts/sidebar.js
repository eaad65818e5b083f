// The list of conversations, and the drawer that holds it on a narrow screen.

import { persist, request, route } from "./api.js";
import { announce, button, byId, el } from "./dom.js";
import { reveal, shorten } from "./format.js";
import { icon } from "./icons.js";

const PAGE_SIZE = 30;
const list = byId("conversations");
const note = byId("conversations-note");
const dialog = byId("delete-dialog");
const rows = new Map();
let cursor = null;
let doomed = null;

/** Loads the next page of older conversations, or the first. */
export async function loadConversations() {
  const page = await fetchPage(cursor);
  if (!page) return;
  list.append(...page.added);
  if (document.activeElement === byId("older")) page.added[0]?.querySelector("a").focus();
  cursor = page.cursor;
  byId("older").hidden = !cursor;
  showChange();
}

// Another key may have another owner.
addEventListener("keychange", () => {
  if (!rows.size) return;
  rows.clear();
  list.replaceChildren();
  cursor = null;
  loadConversations();
});

async function addThoseBegunElsewhere() {
  const page = document.hidden ? null : await fetchPage(null);
  if (!page) return;
  list.prepend(...page.added);
  showChange();
}

async function fetchPage(from) {
  const query = new URLSearchParams({ limit: PAGE_SIZE, ...(from && { cursor: from }) });
  try {
    const page = await persist("GET", `conversations?${query}`);
    const added = page.conversations.filter(({ conversation_id }) => !rows.has(conversation_id)).map(row);
    return { added, cursor: page.cursor };
  } catch (error) {
    note.textContent = error.message;
    return null;
  }
}

/** Its id stays known, so a list that lags behind cannot bring it back. */
export function removeConversation(id) {
  rows.get(id)?.remove();
  showChange();
}

/** The server's list lags behind a new conversation, so the page adds its own. */
export function addConversation(conversation) {
  if (!rows.has(conversation.conversation_id)) list.prepend(row(conversation));
  showChange();
}

export function markCurrent() {
  const here = location.hash.startsWith("#/tools") ? "#/tools" : location.hash || "#/";
  for (const link of byId("sidebar").querySelectorAll("a[href^='#']")) {
    link.ariaCurrent = link.hash === here ? "page" : null;
  }
}

export const closeMenu = () => setMenu(false);

function showChange() {
  note.textContent = list.children.length || cursor ? "" : "None yet.";
  markCurrent();
}

function row({ conversation_id: id, title, created_at }) {
  const name = reveal(shorten(title || "Untitled", 80));
  const started = new Date(created_at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const remove = button("icon-button", () => confirmDelete(id, name), icon("trash"));
  remove.ariaLabel = `Delete ${name}`;
  const link = el("a", { href: route`#/c/${id}`, title: `${name}\n${started}`, dir: "auto" }, name);
  rows.set(id, el("li", {}, link, remove));
  return rows.get(id);
}

function confirmDelete(id, name) {
  doomed = id;
  byId("delete-name").textContent = name;
  byId("delete-error").textContent = "";
  dialog.showModal();
}

async function deleteConversation() {
  const id = doomed;
  try {
    await request("DELETE", route`conversations/${id}`);
  } catch (error) {
    if (error.type !== "unknown_conversation") {
      byId("delete-error").textContent = error.message;
      return;
    }
  }
  dialog.close();
  removeConversation(id);
  announce("Conversation deleted.");
  byId("nav-new").focus();
  if (location.hash === route`#/c/${id}`) location.replace("#/");
}

function setMenu(open) {
  if (document.body.classList.contains("menu-open") === open) return;
  document.body.classList.toggle("menu-open", open);
  byId("main").inert = byId("skip").inert = open;
  byId("open-menu").ariaExpanded = open;
  byId(open ? "close-menu" : "open-menu").focus();
}

document.addEventListener("visibilitychange", addThoseBegunElsewhere);
byId("older").addEventListener("click", loadConversations);
byId("delete-confirm").addEventListener("click", deleteConversation);
byId("delete-keep").addEventListener("click", () => dialog.close());
byId("open-menu").addEventListener("click", () => setMenu(true));
byId("close-menu").addEventListener("click", closeMenu);
byId("scrim").addEventListener("click", closeMenu);
byId("sidebar").addEventListener("click", (event) => event.target.closest("a") && closeMenu());
addEventListener("keydown", (event) => event.key === "Escape" && !dialog.open && closeMenu());
matchMedia("(width <= 760px)").addEventListener("change", closeMenu);
