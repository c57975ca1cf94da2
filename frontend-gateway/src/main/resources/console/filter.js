// Turns what is typed in the filter box into a filter.

const QUOTED = /('(?:[^']|'')*'|"(?:[^"]|"")*")/;
const CONDITION =
  /[<>=]|^"?property:|\w\(.*\)|\s(like|ilike|between)\s|\sin\s*\(|\sis\s+(not\s+)?(null|true|false)/i;

/** A condition may name properties as their headings do. Any other text is looked for in the ids. */
export function toFilter(typed, columns) {
  const known = new Set(columns);
  const full = (name) => (!known.has(name) && known.has(`property:${name}`) ? `property:${name}` : name);
  const expand = (part) => {
    if (part.startsWith("'")) return part;
    return part.startsWith('"')
      ? part.replace(/^"(.*)"$/, (_, name) => `"${full(name)}"`)
      : part.replace(/[\p{L}\p{N}_:]+/gu, full);
  };
  const text = typed.trim();
  const condition = text.split(QUOTED).map(expand).join("");
  if (text === "" || CONDITION.test(condition) || /\bproperty:/.test(condition)) return condition;
  return `rerun_segment_id ILIKE '%${text.replace(/[\\%_]/g, "\\$&").replaceAll("'", "''")}%'`;
}
