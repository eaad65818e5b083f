// A form's fields, made from a schema. Each is `{ element, read(problems) }`: `read` gives the value, or
// undefined to leave it out, and adds every control that needs another look to `problems`.

import { button, el, fill, newId } from "../dom.js";
import { icon } from "../icons.js";
import { INPUTS } from "./inputs.js";
import { helpText, kindOf, simplify, typeName } from "./schema.js";

// Deeper groups open on request, so that a schema that holds itself does not unfold for ever.
const DEEPEST_OPEN_GROUP = 4;

/** The fields of a tool's arguments. */
export function argumentFields(parameters) {
  return objectBody(simplify(parameters, parameters), { root: parameters, depth: 0 });
}

/** `place` is `{ name, required, root, depth }`. */
export function field(rawSchema, place) {
  const schema = simplify(rawSchema, place.root);
  const kind = kindOf(schema);
  const needed = Boolean(place.required && !schema.nullable);
  const made = (kind in INPUTS ? single : group)(schema, kind, { ...place, required: needed });
  return {
    element: made.element,
    read(problems) {
      const value = made.read(problems);
      return value === undefined && place.required && !needed ? null : value;
    },
  };
}

function caption(schema, { required }) {
  return el("span.field-type", {}, typeName(schema), required ? " · required" : "");
}

function single(schema, kind, place) {
  const id = newId();
  const { control, read } = INPUTS[kind](schema, place.required);
  const error = el("p.field-error", { id: `${id}-error` });
  const report = (message) => {
    error.textContent = message;
    control.ariaInvalid = Boolean(message);
  };
  control.id = id;
  control.ariaRequired = place.required;
  control.setAttribute("aria-describedby", `${id}-help ${id}-error`);
  control.addEventListener("input", () => report(""));
  const head = el(
    "div.field-head",
    {},
    el("label.field-name", { for: id }, place.name),
    caption(schema, place),
  );
  return {
    element: el("div.field", {}, head, el("p.hint", { id: `${id}-help` }, helpText(schema)), control, error),
    read(problems) {
      try {
        const value = read();
        if (value === undefined && place.required) throw new Error("This needs a value.");
        return value;
      } catch (problem) {
        report(problem.message);
        problems.push(control);
        return undefined;
      }
    },
  };
}

function group(schema, kind, place) {
  const inner = { ...place, depth: place.depth + 1 };
  const build = () => BODIES[kind](schema, inner);
  const open = kind === "list" || (place.required && place.depth < DEEPEST_OPEN_GROUP);
  const body = open ? build() : onRequest(place.name, build);
  const legend = el(
    "legend.field-head",
    {},
    el("span.field-name", {}, place.name),
    " ",
    caption(schema, place),
  );
  return {
    element: el("fieldset.field", {}, legend, el("p.hint", {}, helpText(schema)), body.element),
    read: body.read,
  };
}

function onRequest(name, build) {
  const holder = el("div");
  let body = null;
  const label = () => (body ? [icon("cross"), `Leave out ${name}`] : [icon("plus"), `Set ${name}`]);
  const toggle = button("button.small", () => {
    body = body ? null : build();
    fill(holder, body?.element);
    fill(toggle, label());
    focusFirst(holder);
  });
  return {
    element: el("div.stack", {}, holder, fill(toggle, label())),
    read: (problems) => body?.read(problems),
  };
}

function objectBody(schema, place) {
  const required = Array.isArray(schema.required) ? schema.required : [];
  const fields = Object.entries(schema.properties ?? {}).map(([name, property]) => [
    name,
    field(property, { ...place, name, required: required.includes(name) }),
  ]);
  return {
    element: el(
      "div.fields",
      {},
      fields.map(([, made]) => made.element),
    ),
    read(problems) {
      const entries = fields.map(([name, made]) => [name, made.read(problems)]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    },
  };
}

function tupleBody(schema, place) {
  const fields = schema.prefixItems.map((item, index) =>
    field(item, { ...place, name: `${place.name} ${index + 1}`, required: true }),
  );
  return {
    element: el(
      "div.fields",
      {},
      fields.map((made) => made.element),
    ),
    read: (problems) => fields.map((made) => made.read(problems)),
  };
}

function listBody(schema, place) {
  const rows = el("div.fields");
  const items = new Set();
  let added = 0;
  const addItem = () => {
    const name = `${place.name} ${++added}`;
    const item = field(schema.items, { ...place, name, required: true });
    const remove = button(
      "icon-button",
      () => {
        items.delete(item);
        row.remove();
        add.focus();
      },
      icon("trash"),
    );
    remove.title = remove.ariaLabel = `Remove ${name}`;
    const row = el("div.list-item", {}, item.element, remove);
    items.add(item);
    focusFirst(rows.appendChild(row));
  };
  const add = button("button.small", addItem, icon("plus"), `Add to ${place.name}`);
  return {
    element: el("div.stack", {}, rows, add),
    read: (problems) =>
      items.size || place.required ? [...items].map((item) => item.read(problems)) : undefined,
  };
}

function unionBody(schema, place) {
  const holder = el("div");
  const options = schema.choices.map((choice, index) => el("option", { value: index }, choiceName(choice)));
  const select = el("select", { "aria-label": `Type of ${place.name}` }, options);
  let chosen;
  const choose = () => {
    chosen = field(schema.choices[select.value], { ...place, name: `${place.name} value`, required: true });
    fill(holder, chosen.element);
  };
  select.addEventListener("change", choose);
  choose();
  return { element: el("div.fields", {}, select, holder), read: (problems) => chosen.read(problems) };
}

/** Its title, else the tag that tells it from the others, else its type and fields. */
function choiceName(schema) {
  const properties = Object.entries(schema.properties ?? {});
  const tag = properties.map(([, property]) => property?.const).find((value) => typeof value === "string");
  const names = properties.map(([name]) => name).join(", ");
  return schema.title ?? tag ?? (names ? `object with ${names}` : typeName(schema));
}

const BODIES = { list: listBody, object: objectBody, tuple: tupleBody, union: unionBody };

const focusFirst = (element) => element.querySelector("input, textarea, select, button")?.focus();
