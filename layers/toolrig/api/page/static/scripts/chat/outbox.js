// A conversation's unsent message is kept, with its idempotency key, until the server has it. Sending it again
// after a reload, an outage or a visit to another conversation therefore never starts a second run.
//
// A letter is `{ key, body, after, returned }`. Its event can only be one later than `after`, and `returned`
// means that the person has its text back and decides whether it goes again.

import { persist } from "../api.js";
import { thisTab } from "../storage.js";

const ATTEMPTS = 5;
const deliveries = new Map();

export const letterFor = (conversationId) => thisTab.get("outbox")?.[conversationId];

/** The same words after a failure are the same letter, unless the person has chosen another agent. */
export function post(body, after) {
  const kept = letterFor(placeOf(body));
  const otherAgent = body.agent && kept?.body.agent && body.agent !== kept.body.agent;
  const letter =
    kept?.body.message === body.message && !otherAgent
      ? { ...kept, returned: false }
      : { key: newKey(), body, after };
  keep(placeOf(body), letter);
  return letter;
}

/** Gives the run. Asking again joins the same delivery, whose failure waits until someone has seen it. */
export function deliver(letter) {
  if (!deliveries.has(letter.key)) deliveries.set(letter.key, transmit(letter));
  return deliveries.get(letter.key);
}

export const discard = (letter) => close(letter, undefined);

export const returnToSender = (letter) => close(letter, { ...letter, returned: true });

async function transmit(letter) {
  const run = await persist("POST", "chat", {
    body: { ...letter.body, stream: true, wait: 0 },
    headers: { "Idempotency-Key": letter.key },
    attempts: ATTEMPTS,
  });
  discard(letter);
  return run;
}

function close({ key, body }, remains) {
  deliveries.delete(key);
  if (letterFor(placeOf(body))?.key === key) keep(placeOf(body), remains);
}

const placeOf = (body) => body.conversation_id ?? null;

const keep = (conversationId, letter) =>
  thisTab.set("outbox", { ...thisTab.get("outbox"), [conversationId]: letter });

// `crypto.randomUUID` needs HTTPS or localhost.
const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join(
    "",
  );
