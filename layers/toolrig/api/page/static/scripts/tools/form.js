// One tool: its form, and the result of calling it with no model.

import { request, route } from "../api.js";
import { STATES } from "../chat/call-card.js";
import { announce, belongsToIme, button, el, fill } from "../dom.js";
import { duration, shorten } from "../format.js";
import { icon } from "../icons.js";
import { parseJson } from "../json.js";
import { cardRow, textBlock, valueBlock } from "../values.js";
import { argumentFields, field } from "./fields.js";

export function toolForm(tool) {
  const fields = argumentFields(tool.parameters);
  const raw = field({ type: "object" }, { name: "Arguments", required: true });
  const run = el("button.button.primary", { type: "submit" }, "Run tool");
  const outcome = el("div.outcome");
  let active = fields;
  let copied = null;

  if (!fields.element.children.length)
    fields.element.append(el("p.hint", {}, "This tool names no arguments."));
  raw.element.hidden = true;
  const mode = button(
    "button.quiet",
    () => {
      if (active === fields) copyFormToJson();
      active = active === fields ? raw : fields;
      fields.element.hidden = active !== fields;
      raw.element.hidden = active !== raw;
      fill(mode, active === raw ? "Back to the form" : "Edit as JSON");
    },
    "Edit as JSON",
  );

  /** JSON that was typed by hand is replaced only when the form has changed since. */
  function copyFormToJson() {
    const json = JSON.stringify(fields.read([]), null, 2);
    if (json !== copied) raw.element.querySelector("textarea").value = copied = json;
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (run.ariaDisabled === "true") return;
    const problems = [];
    const values = active.read(problems);
    if (problems.length) return problems[0].focus();

    run.ariaDisabled = true;
    fill(outcome, el("p.working", {}, icon("spinner"), "Running…"));
    const started = performance.now();
    const result = await call(tool.name, values);
    run.ariaDisabled = false;
    fill(outcome, resultCard(result, performance.now() - started)).scrollIntoView({ block: "nearest" });
    announce(result.ok ? `Done. ${shorten(result.text, 300)}` : `Failed. ${result.error.message}`);
  }

  const onkeydown = (event) => {
    const shortcut = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (shortcut && !belongsToIme(event)) event.currentTarget.requestSubmit();
  };
  return el(
    "div.tool-page",
    {},
    el("a.back", { href: "#/tools" }, icon("back"), "All tools"),
    el("h2", { tabindex: -1 }, tool.name),
    el("p.description", {}, tool.description),
    el(
      "form",
      { onsubmit, onkeydown, novalidate: true },
      fields.element,
      raw.element,
      el("div.form-actions", {}, run, mode, el("span.hint", {}, "Runs the real tool, with no model.")),
    ),
    outcome,
  );
}

// Never retried: nothing here says that the tool is safe to run twice.
async function call(name, values) {
  try {
    return await request("POST", route`tools/${name}`, { body: values });
  } catch (error) {
    const unsure = error.status === 0 || (error.status >= 500 && error.type === "http_error");
    const message =
      "No answer came back, so the tool may or may not have run. Check before running it again.";
    return { ok: false, error: unsure ? { type: "outcome_unknown", message } : error };
  }
}

function resultCard(result, milliseconds) {
  const state = result.ok ? "done" : result.error.type === "outcome_unknown" ? "unknown" : "failed";
  const [picture, label] = STATES[state];
  const head = el(
    "div.card-head",
    {},
    icon(picture),
    el("span.card-title", {}, label),
    el("span.card-preview", {}, result.error?.type),
    el("span.card-time", {}, duration(milliseconds)),
  );
  if (!result.ok) {
    const why = textBlock(result.error.message, { kind: "prose" });
    return el("div.card", { "data-state": state }, head, cardRow("Error", why));
  }
  const data = JSON.stringify(result.data ?? null);
  // Unless a tool renders its own result, the text is only the data written as JSON.
  const plain = result.data == null || result.data === result.text;
  const same = !plain && isJsonOf(result.text, data);
  return el(
    "div.card",
    { "data-state": state },
    head,
    cardRow("Result", same ? valueBlock(result.data) : textBlock(result.text), result.text),
    !plain && !same && cardRow("Data", valueBlock(result.data), data),
  );
}

function isJsonOf(text, data) {
  try {
    return JSON.stringify(parseJson(text)) === data;
  } catch {
    return false;
  }
}
