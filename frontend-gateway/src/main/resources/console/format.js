// Numbers, times and names as text. JSON carries 64-bit integers as strings, and leaves out zeros.

export const number = (value = 0) => Number(value).toLocaleString("en-US");
export const count = (value = 0, noun) => `${number(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;
export const date = (iso) => `${iso.slice(0, 19).replace("T", " ")} UTC`;

export function bytes(value = 0) {
  const unit = Math.floor(Math.log2(Math.max(value, 1)) / 10);
  return unit === 0 ? `${value} B` : `${(value / 1024 ** unit).toFixed(1)} ${" KMGTPE"[unit]}iB`;
}

/** A length of time, in the one unit that suits it. */
export function duration(seconds) {
  const [size, unit] = seconds >= 3600 ? [3600, "h"] : seconds >= 60 ? [60, "min"] : [1, "s"];
  return `${number((seconds / size).toFixed(1))} ${unit}`;
}

/** A time on a timeline, exact and in the form that the viewer's links take. */
export function exactTime(kind, value) {
  const time = BigInt(value);
  if (kind === "sequence") return String(time);
  const nanos = (rest) => String(rest).padStart(9, "0");
  const second = 1_000_000_000n;
  if (kind === "duration") {
    const size = time < 0n ? -time : time;
    return `${time < 0n ? "-" : ""}${size / second}.${nanos(size % second)}s`;
  }
  const rest = ((time % second) + second) % second;
  return `${new Date(Number((time - rest) / 1_000_000n)).toISOString().slice(0, 19)}.${nanos(rest)}Z`;
}

/** A time on a timeline, to the millisecond. */
export const shortTime = (kind, value) => exactTime(kind, value).replace(/(\.\d{3})\d{6}/, "$1");

/** A string literal for Python, and a word for a POSIX shell. */
export const python = JSON.stringify;
export const shell = (text) =>
  /^[\w+:/.@][\w+:/.@-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** A URL with its file's name as people wrote it. */
export function readable(url = "") {
  try {
    return /^\w+:\/\//.test(url) ? decodeURIComponent(url) : url;
  } catch {
    return url;
  }
}

export const cellText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
