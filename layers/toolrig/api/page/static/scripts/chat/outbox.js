// A message is kept, with its idempotency key, until the server has it. Sending it again after a reload or an
// outage therefore never starts a second run.

import { persist } from "../api.js";
import { thisTab } from "../storage.js";

const ATTEMPTS = 5;

/** The message that a reload interrupted on its way to this conversation, if any. Given once. */
export function takeInterrupted(conversationId) {
  const mine = interrupted && (interrupted.conversation_id ?? null) === conversationId ? interrupted : null;
  if (mine) interrupted = null;
  return mine;
}

let interrupted = thisTab.get("outbox")?.failed ? null : thisTab.get("outbox")?.body;

export async function deliver(body) {
  const kept = thisTab.get("outbox");
  const key = JSON.stringify(kept?.body) === JSON.stringify(body) ? kept.key : newKey();
  const settle = (value) => thisTab.get("outbox")?.key === key && thisTab.set("outbox", value);
  thisTab.set("outbox", { key, body });
  try {
    const run = await persist("POST", "chat", {
      body: { ...body, stream: true, wait: 0 },
      headers: { "Idempotency-Key": key },
      attempts: ATTEMPTS,
    });
    settle(null);
    return run;
  } catch (error) {
    settle(error.passing ? { key, body, failed: true } : null);
    throw error;
  }
}

// `crypto.randomUUID` needs HTTPS or localhost.
const newKey = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join(
    "",
  );
