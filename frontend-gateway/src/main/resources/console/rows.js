// A table's columns and first rows.

import { BROWSE, call, VERSIONS } from "./api.js";
import { count, number } from "./format.js";
import { useLoad } from "./load.js";
import { cell, loaded, more, table } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";

export function RowsTab({ entry }) {
  const [limit, setLimit] = useState(100);
  async function load(signal) {
    const [preview, { revisions = [] }] = await Promise.all([
      call(BROWSE, "PreviewTable", { limit }, { entry, signal }),
      call(VERSIONS, "GetHistory", { dataset: entry.name, limit: 1 }, { signal }),
    ]);
    return { ...preview, limit, total: Number(revisions[0]?.rows ?? 0) };
  }
  function draw({ columns = [], rows = [], limit, total }) {
    const first = `The first ${number(rows.length)} of ${count(total, "row")}`;
    return html`
      <p class="quiet">${count(total, "row")}, ${count(columns.length, "column")}</p>
      ${table(
        columns.map(({ name, type }) => html`<th>${name}<small>${type}</small></th>`),
        rows.map((row) => html`<tr>${row.map(cell)}</tr>`),
      )}
      ${rows.length < total && (rows.length === limit ? more(first, limit, setLimit) : html`<p class="quiet">${first}</p>`)}`;
  }
  return loaded(useLoad(load, [limit], { version: entry.updatedAt }), draw, { keep: true });
}
