// Calls the server's public gRPC services, over gRPC-Web with JSON messages.

export const CLOUD = "rerun.cloud.v1alpha1.RerunCloudService";
export const BROWSE = "reelhouse.browse.v1.BrowseService";
export const VERSIONS = "reelhouse.v1.VersionService";
export const FLIGHT = "arrow.flight.protocol.FlightService";
export const TASKS = "reelhouse.v1.TaskService";
export const INVALID_ARGUMENT = 3;
export const NOT_FOUND = 5;
export const UNAVAILABLE = 14;
export const UNAUTHENTICATED = 16;

const PREFIX_BYTES = 5;
const TRAILERS_FLAG = 0x80;

/** The token lasts as long as the tab, and is never part of a URL. */
export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  set: (text) => sessionStorage.setItem("token", text),
  /** When the token says that it expires, if it is a JWT. */
  expiry() {
    try {
      const claims = token.get().split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
      return new Date(JSON.parse(atob(claims)).exp * 1000);
    } catch {
      return undefined;
    }
  },
};

/** Stands for a failed connection, and for a proxy that has no server behind it. */
function unreachable() {
  throw Object.assign(new Error("The server cannot be reached."), { code: UNAVAILABLE });
}

class CallError extends Error {
  constructor(headers) {
    super(decodeURIComponent(headers.get("grpc-message") ?? "The call failed"));
    this.code = Number(headers.get("grpc-status"));
  }
}

/** Every reply of a call. `entry` is the entry that the call is about, if it takes one. */
export async function stream(service, method, request = {}, { entry, signal } = {}) {
  const headers = { "content-type": "application/grpc-web+json" };
  if (token.get()) headers.authorization = `Bearer ${token.get()}`;
  if (entry) headers["x-rerun-entry-id"] = entry.id;
  const body = frame(JSON.stringify(request));
  const response = await fetch(`${service}/${method}`, { method: "POST", headers, body, signal }).catch(
    unreachable,
  );
  if ([502, 503, 504].includes(response.status)) unreachable();
  if (!response.ok) throw new Error(`The server answered ${response.status}: ${await response.text()}`);

  const bytes = new DataView(await response.arrayBuffer().catch(unreachable));
  const replies = [];
  let trailers = response.headers;
  for (let at = 0; at < bytes.byteLength; ) {
    const length = bytes.getUint32(at + 1);
    const text = new TextDecoder().decode(new Uint8Array(bytes.buffer, at + PREFIX_BYTES, length));
    if (bytes.getUint8(at) & TRAILERS_FLAG) {
      trailers = new Map([...text.matchAll(/^([^:]+): *(.*)$/gm)].map((line) => line.slice(1)));
    } else {
      replies.push(JSON.parse(text));
    }
    at += PREFIX_BYTES + length;
  }
  if (trailers.get("grpc-status") === "0") return replies;
  const error = new CallError(trailers);
  if (error.code === UNAUTHENTICATED && !signal?.aborted)
    dispatchEvent(new CustomEvent("refused", { detail: error }));
  throw error;
}

export async function call(...parameters) {
  return (await stream(...parameters))[0];
}

function frame(json) {
  const message = new TextEncoder().encode(json);
  const prefix = new DataView(new ArrayBuffer(PREFIX_BYTES));
  prefix.setUint32(1, message.length);
  return new Blob([prefix, message]);
}

/** The datasets and tables that the token reaches, by name. */
export async function listEntries(signal) {
  const filter = { entryKinds: ["ENTRY_KIND_DATASET", "ENTRY_KIND_TABLE"] };
  const { entries = [] } = await call(CLOUD, "FindEntries", { filter }, { signal });
  const hex = (word) => BigInt(word).toString(16).padStart(16, "0");
  return entries
    .filter(({ name }) => !name.startsWith("__"))
    .map(({ id: { id }, name, entryKind, updatedAt }) => ({
      id: hex(id.timeNs).toUpperCase() + hex(id.inc),
      name,
      kind: entryKind === "ENTRY_KIND_TABLE" ? "table" : "dataset",
      updatedAt,
    }))
    .sort((a, b) => a.name.localeCompare(b.name));
}
