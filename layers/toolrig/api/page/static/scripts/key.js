import { byId } from "./dom.js";
import { thisDevice, thisTab } from "./storage.js";

const dialog = byId("key-dialog");
const input = byId("key");
let asking = null;

export const currentKey = () => thisTab.get("key") || thisDevice.get("key");

/** Resolves once a key has been entered. Requests that are refused together share one prompt. */
export function askForKey() {
  if (!asking) {
    asking = Promise.withResolvers();
    byId("key-error").textContent = currentKey()
      ? "That key was refused. It may be mistyped, revoked or expired."
      : "";
    keep(null);
    dialog.showModal();
  }
  return asking.promise;
}

function keep(key, remember = false) {
  thisTab.set("key", remember ? null : key);
  thisDevice.set("key", remember ? key : null);
  byId("forget-key").hidden = !key;
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const key = input.value.trim().replace(/^Bearer\s+/i, "");
  if (!/^[!-~]+$/.test(key)) {
    byId("key-error").textContent = "A key has no spaces and only ASCII characters. Paste it again.";
    return;
  }
  keep(key, byId("remember-key").checked);
  input.value = "";
  asking.resolve();
  asking = null;
  dialog.close();
  dispatchEvent(new Event("keychange"));
});

// Nothing works without a key, so Escape does not leave a dead page behind.
dialog.addEventListener("close", () => asking && !dialog.open && dialog.showModal());

byId("forget-key").hidden = !currentKey();
byId("forget-key").addEventListener("click", () => {
  keep(null);
  thisTab.set("drafts", null);
  thisTab.set("outbox", null);
  history.replaceState(null, "", "#/");
  location.reload();
});
