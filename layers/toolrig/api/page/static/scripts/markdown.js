// Markdown to DOM nodes. marked only splits the text into tokens; its HTML renderer is never used.

import { el } from "./dom.js";
import { reveal } from "./format.js";
import { copyButton, textBlock } from "./values.js";
import { Marked } from "./vendor/marked.js";

const LONGEST_MARKDOWN = 50_000;
// A model that is stuck can write these, and they take the lexer quadratic time.
const RUNAWAY = / {500}|(?:[>*+-] ){100}/;
const LINK_PROTOCOLS = ["https:", "http:", "mailto:"];
const ENTITIES = {
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  nbsp: "\u00a0",
  mdash: "—",
  ndash: "–",
  deg: "°",
};

// In these overrides `undefined` means "no such token here", and `false` leaves it to marked.
const parser = new Marked({
  gfm: true,
  breaks: true,
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    // "10~20 and 30~40" is two ranges.
    del: (source) => (source.startsWith("~~") ? false : undefined),
    // Japanese and Chinese put no space after an address.
    url(source) {
      const [address] = /^https?:\/\/[!-~]+(?=[、。，（）「」！？])/.exec(source) ?? [];
      return address ? { type: "link", raw: address, href: address, autolink: true, text: address } : false;
    },
    // CommonMark does not see **「this」**は as bold, for want of a space.
    emStrong(source) {
      const [raw, text] = /^\*\*([「『（【][^*\n]*|[^*\s][^*\n]*[」』）】。：！？])\*\*/.exec(source) ?? [];
      return raw ? { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) } : false;
    },
  },
});

export function markdown(text) {
  if (text.length <= LONGEST_MARKDOWN && !RUNAWAY.test(text)) {
    try {
      const nodes = render(parser.lexer(reveal(text))).flat(Infinity);
      if (nodes.some((node) => node?.textContent?.trim())) return el("div.markdown", {}, nodes);
    } catch {
      // Nested too deeply to parse: it is still worth reading.
    }
  }
  return el("div.markdown", {}, textBlock(text));
}

const render = (tokens) => tokens.map((token) => (NODES[token.type] ?? (() => token.raw))(token));
const wrap = (tag) => (token) => el(tag, {}, render(token.tokens));
// marked has decoded numeric references, and `&#x202e;` is as able to reorder text as the character itself.
const decode = (text) =>
  reveal(text).replace(/&(\w+);/g, (raw, name) => (Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : raw));

const NODES = {
  blockquote: wrap("blockquote"),
  br: () => el("br"),
  checkbox: (token) => (token.checked ? "☑ " : "☐ "),
  code: (token) =>
    el(
      "div.code",
      {},
      el(
        "div.code-head",
        {},
        el("span", {}, token.lang?.split(/\s/)[0]),
        copyButton("Copy code", token.text),
      ),
      el("pre", { tabindex: 0 }, el("code", {}, token.text)),
    ),
  codespan: (token) => el("code", {}, token.text),
  def: () => null,
  del: wrap("del"),
  em: wrap("em"),
  escape: (token) => token.text,
  // The page's title is the only h1.
  heading: (token) => el(`h${Math.min(Math.max(token.depth, 2), 6)}`, { dir: "auto" }, render(token.tokens)),
  hr: () => el("hr"),
  // Loading an image would tell its host what the model chose to put in the address.
  image: (token) => link(token, `Image: ${decode(token.text) || token.href}`),
  link: (token) => link(token, token.autolink ? token.text : render(token.tokens)),
  list: (token) =>
    el(
      token.ordered ? "ol" : "ul",
      { start: token.ordered && token.start, dir: "auto" },
      token.items.map((item) => el(item.task ? "li.task" : "li", {}, render(item.tokens))),
    ),
  paragraph: (token) => el("p", { dir: "auto" }, render(token.tokens)),
  space: () => null,
  strong: wrap("strong"),
  table,
  text: (token) => (token.tokens ? render(token.tokens) : decode(token.text)),
};

function link(token, label) {
  const address = token.autolink ? token.href : decode(token.href);
  const url = URL.canParse(address) && new URL(address);
  if (!url || !LINK_PROTOCOLS.includes(url.protocol)) return token.raw;
  return el("a", { href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" }, label);
}

function table(token) {
  const row = (cells, tag) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(`${tag}.align-${cell.align ?? "start"}`, {}, render(cell.tokens))),
    );
  const body = el(
    "tbody",
    {},
    token.rows.map((cells) => row(cells, "td")),
  );
  return el("div.table", { tabindex: 0 }, el("table", {}, el("thead", {}, row(token.header, "th")), body));
}
