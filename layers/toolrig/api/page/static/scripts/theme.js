import { byId, fill } from "./dom.js";
import { icon } from "./icons.js";
import { thisDevice } from "./storage.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");
const currentTheme = () => thisDevice.get("theme") || systemTheme();
const otherTheme = () => (currentTheme() === "dark" ? "light" : "dark");

export function startTheme() {
  const toggle = byId("theme");
  const show = () => {
    document.documentElement.dataset.theme = currentTheme();
    toggle.title = toggle.ariaLabel = `Switch to the ${otherTheme()} theme`;
    fill(toggle, icon(otherTheme() === "dark" ? "moon" : "sun"));
  };
  toggle.addEventListener("click", () => {
    // Choosing what the system already uses goes back to following the system.
    thisDevice.set("theme", otherTheme() === systemTheme() ? null : otherTheme());
    show();
  });
  prefersDark.addEventListener("change", show);
  show();
}
