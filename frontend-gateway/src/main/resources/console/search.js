// Searches one of a dataset's indexes, and links each hit to its moment in the viewer.

import { BROWSE, CLOUD, call } from "./api.js";
import { el, notice, region, select, snippet, table } from "./dom.js";
import { shell, shortTime } from "./format.js";
import { urlFlag } from "./home.js";
import { link, remember, segmentUrl } from "./links.js";

const HINTS = {
  inverted: 'Words, or a "quoted phrase"',
  vector: "A vector, such as [0.1, 0.7]",
  btree: "An exact value",
};

export function searchTab(entry, here, pageSignal) {
  const tab = region(pageSignal);
  tab.load(async (signal) => {
    const { indexes = [] } = await call(CLOUD, "ListIndexes", {}, { entry, signal });
    if (indexes.length > 0)
      return searchForm(entry, here, signal, new Map(indexes.map((i) => [nameOf(i), i])));
    return [
      notice("This dataset has no search index yet. Make one on a column of text, vectors or values."),
      snippet("Shell", `reelhouse index create${urlFlag} ${shell(entry.name)} /log:TextLog:text --text`),
    ];
  });
  return tab;
}

const nameOf = ({ column }) => `${column.entityPath.path}:${column.component.component}`;

function searchForm(entry, here, signal, indexes) {
  const results = region(signal);
  const names = [...indexes.keys()];
  const query = el("input", { type: "search", ariaLabel: "Query", required: true, value: here.query ?? "" });
  const where = el("input", {
    ariaLabel: "Segments",
    placeholder: "In segments where…",
    value: here.where ?? "",
  });
  const hint = () => (query.placeholder = HINTS[Object.keys(indexes.get(column.value).properties)[0]]);
  const column = select("Index", names, here.index, hint);

  function search(event) {
    event?.preventDefault();
    remember({ index: column.value, query: query.value, where: where.value });
    const request = { index: indexes.get(column.value), query: query.value, segmentFilter: where.value };
    results.load(async (signal) => {
      const reply = await call(BROWSE, "FindMoments", request, { entry, signal });
      const found = hits(entry, request.index, reply);
      return reply.warning ? [el("p.problem", { role: "status" }, reply.warning), found] : found;
    });
  }

  hint();
  if (here.query) search();
  return [
    el("form.toolbar", { onsubmit: search }, column, query, where, el("button.primary", "Search")),
    results,
  ];
}

function hits(entry, index, { moments = [], timelineKind }) {
  if (moments.length === 0) return notice("No hits.");
  const timeline = { name: index.timeIndex.timeline.name, kind: timelineKind };
  const row = ({ segmentId, time = 0, score = 0, value }) => [
    el("a", { href: link({ entry: entry.name, segment: segmentId }) }, segmentId),
    shortTime(timeline.kind, time),
    Number(score).toPrecision(3),
    el("td.wrap", value),
    el("a", { href: segmentUrl(entry, segmentId, timeline, time) }, "Open in Rerun"),
  ];
  const vector = "vector" in index.properties;
  return table(
    ["Segment", timeline.name, vector ? "Distance" : "Score", vector ? "" : "Value", ""],
    moments.map(row),
  );
}
