// Uploads the files and folders that are dropped on a dataset's page, and registers them.

import { BROWSE, CLOUD, call, stream, VERSIONS } from "./api.js";
import { bytes, count, readable } from "./format.js";
import { useAction, useLoad } from "./load.js";
import { badge, note, problem } from "./parts.js";
import { html, useEffect, useRef, useState } from "./preact/standalone.module.js";

const PARALLEL = 4;
const REFRESH_MS = 1000;
const MAX_TASKS = 1000;

const isHidden = (name) => name.startsWith(".");

/** A key has only plain characters. The others are spelled out, so that two names stay two. */
const keyOf = (path) =>
  path.replace(/[^\w./-]|\.(?=\/|$)/gu, (odd) => `_${odd.codePointAt(0).toString(16)}_`);

async function filesIn(item) {
  if (isHidden(item.name)) return [];
  if (item.isFile) return [{ path: item.fullPath.slice(1), file: await new Promise(item.file.bind(item)) }];
  const reader = item.createReader();
  const found = [];
  for (;;) {
    const some = await new Promise(reader.readEntries.bind(reader));
    if (some.length === 0) return found.flat();
    found.push(...(await Promise.all(some.map(filesIn))));
  }
}

/** Gives the file's URL in storage. A grant without a size leads to this server, and never to a bucket. */
async function send(key, file, progress) {
  const { storageUrl, grant } = await call(CLOUD, "GetWriteAccessGrant", { key });
  const { url, headers = [] } = grant.httpRequest;
  // Unlike fetch, this tells how much has been sent.
  const request = new XMLHttpRequest();
  request.open("PUT", url);
  for (const { name, value } of headers) request.setRequestHeader(name, value);
  request.upload.onprogress = ({ loaded }) => progress(loaded);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  if (request.status !== 200)
    throw new Error(`${file.name} was not uploaded: ${request.responseText || "the connection broke"}`);
  return storageUrl;
}

/** Sends the files to a new folder, and registers that. */
async function upload(entry, files, progress) {
  if (files.length === 0) throw new Error("There are no files in what was dropped.");
  const random = crypto.getRandomValues(new BigUint64Array(2));
  const prefix = `console/${Array.from(random, (word) => word.toString(16)).join("")}/`;
  const total = files.reduce((sum, { file }) => sum + file.size, 0);
  const waiting = [...files];
  let [folder, sent] = ["", 0];
  async function sendWaiting() {
    while (waiting.length > 0) {
      const { path, file } = waiting.pop();
      let counted = 0;
      const url = await send(prefix + keyOf(path), file, (loaded) => {
        sent += loaded - counted;
        counted = loaded;
        progress({ sent, total });
      });
      folder = url.slice(0, url.lastIndexOf(prefix) + prefix.length);
    }
  }
  await Promise.all(Array.from({ length: PARALLEL }, sendWaiting)).finally(() => waiting.splice(0));

  const source = { storageUrl: folder, prefix: true, layer: "base", typ: "DATA_SOURCE_KIND_RRD" };
  const request = { dataSources: [source], onDuplicate: "IF_DUPLICATE_BEHAVIOR_ERROR" };
  const shorten = (text) => text.replaceAll(folder, "");
  const replies = await stream(VERSIONS, "RegisterFiles", {
    dataset: entry.name,
    request,
    skipIdentical: true,
  }).catch((error) => Promise.reject(new Error(shorten(error.message))));
  const { notes = [], skipped } = replies.at(-1);
  return { folder, shorten, notes: notes.map(shorten), skipped, files: files.length, total };
}

/** Gives the `control` that chooses files, and the `report` of the last upload. */
export function useUpload(entry) {
  const action = useAction();
  const [progress, setProgress] = useState();
  const [dragging, setDragging] = useState(false);
  const chooser = useRef();
  const usable = entry.writable && !action.busy;
  const start = (files) =>
    action.run(async () => {
      setProgress(undefined);
      return upload(entry, await files, setProgress);
    });

  useEffect(() => {
    const control = new AbortController();
    const listen = (type, act) => addEventListener(type, act, { signal: control.signal });
    const onFiles = (act) => (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      // The browser would otherwise leave the page for the file.
      event.preventDefault();
      if (usable) act(event);
      else event.dataTransfer.dropEffect = "none";
    };
    listen(
      "dragover",
      onFiles(() => setDragging(true)),
    );
    listen("dragleave", (event) => event.relatedTarget ?? setDragging(false));
    listen(
      "drop",
      onFiles(({ dataTransfer }) => {
        setDragging(false);
        const items = [...dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
        start(Promise.all(items.map(filesIn)).then((lists) => lists.flat()));
      }),
    );
    if (action.busy) listen("beforeunload", (event) => event.preventDefault());
    return () => control.abort();
  }, [usable, action.busy]);

  function choose({ target }) {
    start([...target.files].filter(({ name }) => !isHidden(name)).map((file) => ({ path: file.name, file })));
    target.value = "";
  }
  const control =
    entry.writable &&
    html`<button aria-disabled=${!usable} title="Or drop files and folders on this page" onClick=${() => usable && chooser.current.click()}>Upload</button>
      <input ref=${chooser} type="file" multiple hidden onChange=${choose} />`;
  const report = html`<div class="upload">
    ${dragging && html`<div class="drop">Drop .rrd files, MCAP bags or a LeRobot dataset to add them to ${entry.name}</div>`}
    ${action.busy && html`<p class="toolbar" role="status">${!progress || progress.sent < progress.total ? "Uploading…" : "Registering…"}<progress max=${progress?.total} value=${progress?.sent} aria-label="Upload" /></p>`}
    ${problem(action.error)}
    ${action.result && html`<${Outcome} key=${action.result.folder} entry=${entry} upload=${action.result} />`}
  </div>`;
  return { control, report };
}

/** Conversions go on after the upload, and each file may fail on its own. */
function Outcome({ entry, upload: { folder, shorten, notes, skipped, files, total } }) {
  const [isOver, setOver] = useState(false);
  async function load(signal) {
    const { tasks = [] } = await call(
      BROWSE,
      "ListTasks",
      { problemsOnly: true, limit: MAX_TASKS },
      { entry, signal },
    );
    const own = tasks.filter(({ subject = "" }) => `${subject}/`.includes(folder));
    setOver(own.every(({ status }) => status !== "pending"));
    return own;
  }
  const { data: tasks = [], error } = useLoad(load, [], { everyMs: !isOver && REFRESH_MS, version: isOver });
  const line = ({ status, subject, message = "" }) =>
    status !== "pending" &&
    html`<p>${badge(status === "success" ? "warning" : status)} <b>${readable(shorten(subject))}</b> ${shorten(message)}</p>`;
  return html`
    <p role="status">
      Uploaded ${count(files, "file")} (${bytes(total)}).
      ${skipped && ` The dataset had ${count(skipped, "recording")} already.`}${!isOver && " Registering…"}
    </p>
    ${notes.map(note)}${tasks.map(line)}${problem(error)}`;
}
