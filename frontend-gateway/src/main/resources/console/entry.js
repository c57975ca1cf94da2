// The page of a dataset or a table: its heading, its tabs, and how to connect to it.

import { BROWSE, call } from "./api.js";
import { FindingsTab, FindTab } from "./find.js";
import { bytes, count, date, number, python, shell } from "./format.js";
import { pythonClient, tokenHint, urlFlag } from "./home.js";
import { entryUrl, link } from "./links.js";
import { useLoad } from "./load.js";
import { badge, loaded, snippet } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";
import { RevisionsTab } from "./revisions.js";
import { RowsTab } from "./rows.js";
import { SearchTab } from "./search.js";
import { SegmentsTab } from "./segments.js";
import { TasksTab } from "./tasks.js";
import { useUpload } from "./upload.js";

const REFRESH_MS = 3000;
const LIVE_REFRESH_MS = 1000;

/** The first check reads the whole dataset, so a larger one is checked only when somebody asks. */
const CHECKED_UNASKED_BYTES = 2 ** 30;

const DATASET_TABS = new Map([
  ["Segments", SegmentsTab],
  ["Search", SearchTab],
  ["Find", FindTab],
  ["Findings", FindingsTab],
  ["Revisions", RevisionsTab],
  ["Tasks", TasksTab],
  ["Connect", ConnectTab],
]);
const TABLE_TABS = new Map([
  ["Rows", RowsTab],
  ["Connect", ConnectTab],
]);

export function EntryPage({ entry, here }) {
  if (entry.kind === "dataset") return html`<${DatasetPage} entry=${entry} here=${here} />`;
  return [heading(entry, [`Table, updated ${date(entry.updatedAt)}`]), tabs(TABLE_TABS, { entry, here })];
}

function DatasetPage({ entry, here }) {
  const [isLive, setLive] = useState(false);
  async function load(signal) {
    const summary = await call(BROWSE, "SummarizeDataset", {}, { entry, signal });
    setLive(summary.liveSegments > 0);
    return summary;
  }
  return loaded(useLoad(load, [], { everyMs: isLive ? LIVE_REFRESH_MS : REFRESH_MS }), (summary) => {
    // A frozen fork's segments cannot change, but it can be forked, and its tasks can be cancelled.
    const writable = entry.writable && !summary.frozen;
    return html`<${Dataset} entry=${{ ...entry, writable, mayChange: entry.writable }} here=${here} summary=${summary} />`;
  });
}

function Dataset({ entry, here, summary }) {
  const upload = useUpload(entry);
  const [asked, setAsked] = useState(false);
  const checks = asked || (summary.sizeBytes ?? 0) <= CHECKED_UNASKED_BYTES;
  const incomplete = link({ entry: entry.name, incomplete: "yes" });
  const facts = [
    count(summary.segments, "segment"),
    count(summary.chunks, "chunk"),
    bytes(summary.sizeBytes),
    `revision ${number(summary.revision)}`,
    summary.frozen && badge("frozen"),
    summary.liveSegments && html`<span class="badge live">${number(summary.liveSegments)} live</span>`,
    summary.incompleteLayers &&
      html`<a class="badge truncated" href=${incomplete}>${count(summary.incompleteLayers, "incomplete file")}</a>`,
  ];
  // The tabs load again when `version` changes.
  const version = `${summary.revision} ${summary.chunks} ${summary.sizeBytes}`;
  const startChecks = () => setAsked(true);
  return [
    heading(entry, facts, upload.control),
    upload.report,
    tabs(DATASET_TABS, { entry, here, summary, version, checks, startChecks }),
  ];
}

function tabs(views, props) {
  const names = [...views.keys()];
  const current = views.has(props.here.tab) ? props.here.tab : names[0];
  const tab = (name) =>
    html`<a href=${link({ entry: props.entry.name, tab: name })} aria-current=${name === current ? "page" : null}>${name}</a>`;
  return html`<nav class="tabs" aria-label="Views">${names.map(tab)}</nav><${views.get(current)} ...${props} />`;
}

const heading = (entry, facts, control) => html`<header>
  <div class="title">
    <h1 title=${entry.name}>${entry.name}</h1>
    ${control}
    <a class="button" href=${entryUrl(entry)}>Open in Rerun</a>
  </div>
  <ul class="facts">${facts.filter(Boolean).map((fact) => html`<li>${fact}</li>`)}</ul>
</header>`;

function ConnectTab({ entry }) {
  const name = python(entry.name);
  const read =
    entry.kind === "table"
      ? `table = client.get_table(${name})\nprint(table.reader())`
      : `dataset = client.get_dataset(${name})\nprint(dataset.segment_table())`;
  return [
    tokenHint(),
    snippet("Python", `${pythonClient}\n${read}`),
    snippet("Viewer", `rerun ${shell(entryUrl(entry))}`),
    snippet(
      "Shell",
      `reelhouse info${urlFlag} ${entry.name.startsWith("-") ? "-- " : ""}${shell(entry.name)}`,
    ),
  ];
}
