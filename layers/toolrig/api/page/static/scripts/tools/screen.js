// The list of the tools that the caller may use, beside the form of the chosen one.

import { persist, route } from "../api.js";
import { byId, el, fill } from "../dom.js";
import { count } from "../format.js";
import { toolForm } from "./form.js";

const filter = byId("tool-filter");
const detail = byId("tool-detail");
const forms = new Map();
let tools = null;
let chosen = null;

filter.addEventListener("input", () => tools && showList());

/** `fresh` reads the registry again, which may have changed since the last visit. */
export async function showTools(name, { fresh, signal }) {
  chosen = name;
  byId("tools").classList.toggle("has-choice", Boolean(name));
  if (fresh || !tools) {
    byId("tool-count").textContent = "Loading…";
    try {
      ({ tools } = await persist("GET", "tools", { signal }));
    } catch (error) {
      if (signal.aborted) return;
      byId("tool-count").textContent = "";
      byId("tools").classList.add("has-choice");
      fill(detail, el("p.alert", { role: "alert" }, error.message));
      return;
    }
  }
  showList();
  showDetail();
}

function showList() {
  const words = filter.value.normalize("NFKC").toLowerCase().split(/\s+/);
  const found = tools.filter((tool) => {
    const text = `${tool.name} ${tool.description}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const total = count(tools.length, "tool");
  byId("tool-count").textContent = found.length < tools.length ? `${found.length} of ${total}` : total;
  const item = (tool) =>
    el(
      "a",
      { href: route`#/tools/${tool.name}`, "aria-current": tool.name === chosen && "page" },
      el("span.tool-name", {}, tool.name),
      el("span.hint", {}, tool.description),
    );
  fill(
    byId("tool-list"),
    found.map((tool) => el("li", {}, item(tool))),
  );
}

function showDetail() {
  const tool = tools.find(({ name }) => name === chosen);
  if (!tool) {
    const [heading, text] = chosen
      ? ["No such tool", `${chosen} is not in the registry, or this key may not use it.`]
      : [
          "Try a tool by hand",
          "Choose a tool to fill in its arguments and see what the model would get back.",
        ];
    fill(detail, el("div.welcome", {}, el("h2", {}, heading), el("p", {}, text)));
    return;
  }
  // A form keeps what was typed in it for as long as its tool stays the same.
  const version = JSON.stringify(tool);
  if (!forms.has(version)) forms.set(version, toolForm(tool));
  fill(detail, forms.get(version)).querySelector("h2").focus();
}
