// JSON whose whole numbers stay exact. One too large for a double is held as `JSON.rawJSON(digits)`, which
// `JSON.stringify` writes back unchanged.

const isExactNumber = (value) => JSON.isRawJSON?.(value) ?? false;

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isExactNumber(value);

export function parseJson(text) {
  return JSON.parse(text, (_key, value, context) =>
    isRounded(value) && JSON.rawJSON ? JSON.rawJSON(context.source) : value,
  );
}

/** As `parseJson`, for what a person typed: a number that this browser would round is refused. */
export function parseTypedJson(text) {
  if (JSON.rawJSON) return parseJson(text);
  return JSON.parse(text, (_key, value) => {
    if (isRounded(value))
      throw new RangeError("This browser cannot send such a large number exactly. Update it.");
    return value;
  });
}

const isRounded = (value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
