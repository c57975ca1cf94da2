// Searches one of a dataset's indexes, and links each hit to its moment.

import { BROWSE, CLOUD, call } from "./api.js";
import { number, shell, shortTime } from "./format.js";
import { hit, hitLinks } from "./hits.js";
import { urlFlag } from "./home.js";
import { go } from "./links.js";
import { useLoad } from "./load.js";
import { Input, loaded, more, note, notice, select, snippet, submit, table } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";
import { useCovers } from "./thumbnails.js";

const REFRESH_MS = 5000;
const HINTS = {
  inverted: 'Words, or a "quoted phrase"',
  vector: "A vector, such as [0.1, 0.7]",
  btree: "An exact value",
};

const nameOf = ({ column }) => `${column.entityPath.path}:${column.component.component}`;

async function listIndexes(entry, signal) {
  const { indexes = [] } = await call(CLOUD, "ListIndexes", {}, { entry, signal });
  return new Map(indexes.map((index) => [nameOf(index), index]));
}

export function SearchTab({ entry, here }) {
  const result = useLoad((signal) => listIndexes(entry, signal), [], { everyMs: REFRESH_MS });
  return loaded(result, (indexes) =>
    indexes.size === 0
      ? html`<${NoIndex} entry=${entry} />`
      : html`<${SearchForm} entry=${entry} here=${here} indexes=${indexes} />`,
  );
}

function NoIndex({ entry }) {
  const columns = useLoad((signal) => call(BROWSE, "ListColumns", {}, { entry, signal }), []);
  function command({ textColumns = [] }) {
    const column = textColumns.find((name) => name.endsWith(":text"));
    const flags = `${urlFlag} --text${entry.name.startsWith("-") ? " --" : ""}`;
    return column && snippet("Shell", `reelhouse index create${flags} ${shell(entry.name)} ${shell(column)}`);
  }
  return [
    notice(
      "This dataset has no search index yet. Make one on a column of text, vectors or values, with reelhouse index create.",
    ),
    loaded(columns, command),
  ];
}

function SearchForm({ entry, here, indexes }) {
  const names = [...indexes.keys()];
  const gone = here.index && !indexes.has(here.index);
  const name = here.index && !gone ? here.index : names[0];
  const [searches, setSearches] = useState(0);
  function search(fields) {
    go({ ...fields, index: name });
    setSearches(searches + 1);
  }
  return html`
    <form class="toolbar" onSubmit=${submit(search)}>
      ${select("Index", names, name, (index) => go({ index, query: "" }))}
      <${Input} name="query" type="search" aria-label="Query" required value=${here.query}
        placeholder=${HINTS[Object.keys(indexes.get(name).properties)[0]]} />
      <${Input} name="where" aria-label="Segments" placeholder="In segments where…" value=${here.where} />
      <button class="primary">Search</button>
    </form>
    ${gone && note(`The dataset has no index on ${here.index}.`)}
    ${here.query && !gone && html`<${Hits} key=${JSON.stringify([name, here.query, here.where, searches])} entry=${entry} name=${name} here=${here} />`}`;
}

function Hits({ entry, name, here }) {
  const [limit, setLimit] = useState(100);
  async function load(signal) {
    // The index may have been replaced, by one on another timeline.
    const index = (await listIndexes(entry, signal)).get(name);
    if (!index) throw new Error(`The dataset has no index on ${name}.`);
    const request = { index, query: here.query, segmentFilter: here.where, limit };
    return { ...request, ...(await call(BROWSE, "FindMoments", request, { entry, signal })) };
  }
  const result = useLoad(load, [limit]);
  const covers = useCovers(entry, result.data?.moments, {
    timeline: result.data?.index.timeIndex.timeline.name,
  });
  function draw({ index, limit, moments = [], timelineKind, warning }) {
    const timeline = { name: index.timeIndex.timeline.name, kind: timelineKind };
    const vector = "vector" in index.properties;
    const row = (moment) => html`<tr>
      <td>${hit(entry, moment, timeline, covers)}</td>
      <td>${shortTime(timeline.kind, moment.time ?? 0)}</td>
      <td>${Number(moment.score ?? 0).toPrecision(3)}</td>
      <td class="wrap">${moment.value}</td>
      <td>${hitLinks(entry, moment, timeline)}</td>
    </tr>`;
    const headings = ["Segment", timeline.name, vector ? "Distance" : "Score", vector ? "" : "Value", ""];
    return html`
      ${note(warning)}
      ${moments.length === 0 ? notice("No hits.") : table(headings, moments.map(row))}
      ${moments.length === limit && more(`The best ${number(limit)} hits`, limit, setLimit)}`;
  }
  return loaded(result, draw, { keep: true });
}
