// One tool call: its arguments, its state, the decision on it and its result.

import { button, el, fill } from "../dom.js";
import { duration, reveal, shorten } from "../format.js";
import { icon } from "../icons.js";
import { argumentList, cardRow, textBlock } from "../values.js";

const STATES = {
  queued: ["spinner", "Starting"],
  running: ["spinner", "Running"],
  held: ["shield", "Needs approval"],
  done: ["check", "Done"],
  failed: ["cross", "Failed"],
  denied: ["ban", "Denied"],
  skipped: ["ban", "Not run"],
  unknown: ["warning", "Outcome unknown"],
};

export function stateOfResult({ ok, error_type }) {
  if (ok) return "done";
  return { outcome_unknown: "unknown", denied: "denied", cancelled: "skipped", not_run: "skipped" }[error_type] ?? "failed";
}

export class CallCard {
  #head = el("summary.card-head");
  #arguments = el("div");
  #decision = el("div");
  #result = el("div");

  /** `decide(callId, approved, reason)` sends a decision, and rejects with the reason if it cannot. */
  constructor(call, { open, decide }) {
    this.call = call;
    this.decide = decide;
    this.element = el("details.card", { open }, this.#head, this.#arguments, this.#decision, this.#result);
    this.#showArguments(false);
    this.#showState("queued");
  }

  dispatch() {
    this.#showState("running");
  }

  hold({ reason }) {
    this.element.open = true;
    this.#showArguments(true);
    this.#showState("held");
    fill(this.#decision, this.#approvalForm(reason));
  }

  decision({ approved, reason }) {
    const verdict = `${approved ? "Approved" : "Denied"}${reason ? `: ${reason}` : ""}`;
    this.#showState(approved ? "queued" : "denied");
    fill(this.#decision, cardRow("Decision", textBlock(verdict, { kind: "prose" })));
  }

  result(result) {
    const state = this.state === "denied" ? "denied" : stateOfResult(result);
    if (this.state === "held") fill(this.#decision);
    this.#showState(state, state === "denied" || state === "skipped" ? null : result.duration_ms);
    if (state === "denied") return;
    const label = { done: "Result", failed: "Error" }[state] ?? "Why";
    const advice = "The call may or may not have taken effect. Check before you let it run again.";
    fill(
      this.#result,
      cardRow(label, textBlock(result.text, { kind: result.ok ? "text" : "prose" }), result.ok && result.text),
      state === "unknown" && el("p.card-note", {}, advice),
    );
  }

  #showArguments(whole) {
    fill(this.#arguments, cardRow("Arguments", argumentList(this.call.arguments, { whole })));
  }

  #showState(state, milliseconds) {
    const [picture, label] = STATES[state];
    this.state = this.element.dataset.state = state;
    fill(
      this.#head,
      icon(picture),
      el("span.card-title", {}, reveal(shorten(this.call.name, 80))),
      el("span.card-preview.when-closed", {}, reveal(shorten(JSON.stringify(this.call.arguments ?? {}), 120))),
      el(state === "done" ? "span.visually-hidden" : "span.card-state", {}, label),
      milliseconds != null && el("span.card-time", {}, duration(milliseconds)),
      icon("chevron"),
    );
  }

  #approvalForm(why) {
    const reason = el("input", { type: "text", "aria-label": "Reason, if you deny", placeholder: "Reason, if you deny", autocomplete: "off" });
    const problem = el("p.field-error", { role: "alert" });
    const send = async (approved) => {
      if (form.ariaBusy === "true") return;
      form.ariaBusy = true;
      problem.textContent = "";
      try {
        await this.decide(this.call.call_id, approved, approved ? "" : reason.value.trim());
      } catch (error) {
        problem.textContent = error.message;
        form.ariaBusy = false;
      }
    };
    // Enter in the reason's box submits the form, so submitting must mean denying.
    const onsubmit = (event) => {
      event.preventDefault();
      send(false);
    };
    const deny = el("button.button", { type: "submit" }, "Deny");
    const form = el(
      "form.approval",
      { onsubmit, role: "group", "aria-label": `Decide on ${this.call.name}` },
      el("p", {}, reveal(why || "This call runs only if you approve it.")),
      el("div.approval-row", {}, reason, deny, button("button.primary", () => send(true), "Approve")),
      problem,
    );
    return form;
  }
}
