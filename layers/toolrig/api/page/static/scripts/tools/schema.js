// Reading a JSON Schema as far as a form needs to. The server still checks every call against all of it.

import { isObject } from "../json.js";

const DEEPEST_REFERENCE = 20;

/** The schema with references followed, and with "or null" taken out of its type as `nullable`. */
export function simplify(schema, root, depth = 0) {
  if (!isObject(schema) || depth > DEEPEST_REFERENCE) return {};
  const merged = (inner, outer) => ({ ...simplify(inner, root, depth + 1), ...outer });

  if (typeof schema.$ref === "string") {
    const { $ref, ...rest } = schema;
    return merged(lookUp($ref, root), rest);
  }
  if (schema.allOf?.length === 1) {
    const { allOf, ...rest } = schema;
    return merged(allOf[0], rest);
  }
  if (Array.isArray(schema.type)) {
    const { type, default: _default, description, ...constraints } = schema;
    const anyOf = type.map((one) => ({ ...constraints, type: one }));
    return simplify({ anyOf, description, default: schema.default }, root, depth + 1);
  }
  const { anyOf, oneOf, ...rest } = schema;
  if (!Array.isArray(anyOf ?? oneOf) || rest.properties) return rest;

  const all = (anyOf ?? oneOf).map((choice) => simplify(choice, root, depth + 1));
  const choices = all.filter((choice) => choice.type !== "null");
  const nullable = choices.length < all.length;
  if (choices.length === 1) return { ...choices[0], ...rest, nullable };
  if (choices.every((choice) => "const" in choice)) {
    return { ...rest, enum: choices.map((choice) => choice.const), nullable };
  }
  // `int | float` is one box to type a number in.
  if (choices.every((choice) => ["integer", "number"].includes(choice.type))) {
    return { ...rest, type: "number", nullable };
  }
  return { ...rest, choices, nullable };
}

/** Which control suits a simplified schema. */
export function kindOf(schema) {
  if (Array.isArray(schema.enum) || "const" in schema) return "enum";
  if (schema.choices) return "union";
  if (isObject(schema.properties) && Object.keys(schema.properties).length) return "object";
  if (schema.type === "array") return schema.prefixItems ? "tuple" : "list";
  return ["string", "integer", "number", "boolean"].includes(schema.type) ? schema.type : "json";
}

export function typeName(schema) {
  const kind = kindOf(schema);
  if (kind === "string") return schema.format ?? "text";
  if (kind === "json") return schema.type === "object" ? "JSON object" : "JSON";
  return { enum: "choice", union: "one of several types" }[kind] ?? kind;
}

const LIMITS = {
  minimum: "At least #",
  maximum: "At most #",
  exclusiveMinimum: "Above #",
  exclusiveMaximum: "Below #",
  minLength: "Length at least #",
  maxLength: "Length at most #",
  minItems: "At least # in the list",
  maxItems: "At most # in the list",
  pattern: "Matches #",
};

/** The description, then each limit as a sentence. */
export function helpText(schema) {
  const limits = Object.entries(LIMITS)
    .filter(([keyword]) => keyword in schema && !schema.prefixItems)
    .map(([keyword, words]) => `${words.replace("#", () => asText(schema[keyword]))}.`);
  return [schema.description, ...limits].filter(Boolean).join(" ");
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function lookUp(reference, root) {
  if (!reference.startsWith("#")) return {};
  const steps = reference.split("/").slice(1);
  return steps.reduce((node, step) => node?.[step.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}
