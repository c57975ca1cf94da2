// The segment table. The server filters, sorts and pages it, so its size does not matter here.

import { BROWSE, call, INVALID_ARGUMENT, NOT_FOUND } from "./api.js";
import { toFilter } from "./filter.js";
import { bytes, count, number } from "./format.js";
import { FreezeForm } from "./freeze.js";
import { go, linkWith } from "./links.js";
import { useLoad } from "./load.js";
import { Outline } from "./outline.js";
import { Overview } from "./overview.js";
import {
  badge,
  button,
  cell,
  checkbox,
  Input,
  idLink,
  isLive,
  loaded,
  note,
  notice,
  table,
} from "./parts.js";
import { html, useEffect, useRef } from "./preact/standalone.module.js";
import { cover, Gallery, useCovers } from "./thumbnails.js";

const PAGE_ROWS = 50;
const PAGE_COLUMNS = 100;
const TYPING_PAUSE_MS = 250;

const pageNumber = (text) => Math.min(1e7, Math.max(1, Math.trunc(text) || 1));

export function SegmentsTab({ entry, here, summary, version, checks, startChecks }) {
  const question = [here.filter, here.incomplete, here.sort, here.descending, here.page, here.columns];
  const result = useLoad((signal) => loadPage(entry, here, signal), question, { version });

  const typing = useRef();
  useEffect(() => () => clearTimeout(typing.current), []);
  function onText(filter) {
    clearTimeout(typing.current);
    // Back leaves a filter in one step, however many pauses it was typed with.
    typing.current = setTimeout(
      () => go({ filter, page: "" }, { replace: Boolean(here.filter) }),
      TYPING_PAUSE_MS,
    );
  }

  // When a segment is closed, the focus returns to its link.
  const list = useRef();
  const opened = useRef();
  useEffect(() => {
    if (!here.segment)
      [...list.current.querySelectorAll("a.id")].find((a) => a.title === opened.current)?.focus();
    opened.current = here.segment;
  }, [here.segment]);

  const ids = result.data?.segments.map(({ id }) => id) ?? [];
  const isGallery = here.view === "gallery";
  const covered = summary.hasCameras ? ids.map((segmentId) => ({ segmentId })) : [];
  const covers = useCovers(entry, covered, { version: summary.revision });
  const nothing = entry.writable
    ? "No segments yet. Drop .rrd files, MCAP bags or a LeRobot dataset here."
    : "No segments yet.";
  const draw = (page) =>
    page.total === 0
      ? notice(here.filter || here.incomplete ? "No segment matches." : nothing)
      : html`${page.notes.map(note)}${pager(page)}${isGallery ? html`<${Gallery} page=${page} here=${here} covers=${covers} />` : segmentTable(page, here, summary.hasCameras && covers)}
          ${entry.mayChange && !here.incomplete && !result.loading && html`<${FreezeForm} entry=${entry} revision=${summary.revision} where=${page.filter} total=${page.total} />`}`;
  return html`
    <div hidden=${Boolean(here.segment)}>${summary.segments && html`<${Overview} ...${{ entry, summary, checks, startChecks }} />`}</div>
    <div>${here.segment && html`<${Outline} ...${{ entry, here, version, ids, checks }} revision=${summary.revision} />`}</div>
    <div class="toolbar">
      <${Input} type="search" aria-label="Filter" value=${here.filter} onText=${onText}
        placeholder=${"Part of an id, or a condition such as run:score >= 9"} />
      <button aria-pressed=${!isGallery} onClick=${() => go({ view: "" })}>Table</button>
      <button aria-pressed=${isGallery} onClick=${() => go({ view: "gallery" })}>Gallery</button>
      ${checkbox("Incomplete only", Boolean(here.incomplete), (on) => go({ incomplete: on && "yes", page: "" }))}
    </div>
    <div ref=${list}>${loaded(result, draw, { keep: true })}</div>`;
}

/** An address may name an order or a page that cannot be had. The rows then come with a note. */
async function loadPage(entry, here, signal) {
  const { segmentColumns: all = [] } = await call(BROWSE, "ListColumns", {}, { entry, signal });
  const columnPage = Math.min(pageNumber(here.columns), Math.ceil(all.length / PAGE_COLUMNS) || 1);
  const request = {
    filter: toFilter(here.filter ?? "", all),
    incompleteOnly: Boolean(here.incomplete),
    orderBy: here.sort,
    descending: Boolean(here.descending),
    offset: (pageNumber(here.page) - 1) * PAGE_ROWS,
    limit: PAGE_ROWS,
    columns: all.slice((columnPage - 1) * PAGE_COLUMNS, columnPage * PAGE_COLUMNS),
  };
  const list = (change) => call(BROWSE, "ListSegments", Object.assign(request, change), { entry, signal });
  const notes = [];
  let reply = await list().catch((error) => {
    if (!here.sort || ![INVALID_ARGUMENT, NOT_FOUND].includes(error.code)) throw error;
    notes.push(`The rows are in the order of their ids. ${error.message}`);
    return list({ orderBy: "", descending: false });
  });
  if (reply.total > 0 && request.offset >= reply.total) {
    notes.push(`There is no page ${number(pageNumber(here.page))}, so this is the last one.`);
    reply = await list({ offset: Math.floor((reply.total - 1) / PAGE_ROWS) * PAGE_ROWS });
  }
  return { ...request, total: 0, segments: [], ...reply, notes, columnPage, totalColumns: all.length };
}

function pager({ offset, segments, total, columns, columnPage, totalColumns }) {
  const page = offset / PAGE_ROWS + 1;
  const before = (columnPage - 1) * PAGE_COLUMNS;
  return html`<div class="pager sticky">
    <span class="quiet">${number(offset + 1)}–${number(offset + segments.length)} of ${count(total, "segment")}</span>
    ${
      totalColumns > PAGE_COLUMNS && [
        html`<span class="quiet">${before + 1}–${before + columns.length} of ${count(totalColumns, "column")}</span>`,
        button("Earlier columns", columnPage > 1, () => go({ columns: columnPage - 1 })),
        button("Later columns", before + PAGE_COLUMNS < totalColumns, () => go({ columns: columnPage + 1 })),
      ]
    }
    ${button("Previous", page > 1, () => turn(page - 1))}
    ${button("Next", offset + PAGE_ROWS < total, () => turn(page + 1))}
  </div>`;
}

/** Shows the new page from its first row. */
function turn(page) {
  go({ page });
  const list = document.querySelector(".pager.sticky").parentNode;
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

function segmentTable({ columns, segments, orderBy, descending }, here, covers) {
  function sorter(label, column) {
    const active = orderBy === column;
    const sort = () => go({ sort: column, descending: active && !descending && "yes", page: "" });
    return html`<th aria-sort=${active ? (descending ? "descending" : "ascending") : null}>
      <button title=${column} onClick=${sort}>${label}</button>
    </th>`;
  }
  const row = ({ id, layers, cells = [] }) => html`<tr key=${id}>
    <td><div class="segment">
      ${covers && html`<a class="hit" href=${linkWith({ segment: id, time: "" })} tabindex="-1" aria-hidden="true">${cover(covers.of({ segmentId: id }))}</a>`}
      ${idLink(id, linkWith({ segment: id, time: "" }), id === here.segment)}
    </div></td>
    <td>
      ${layers.filter((layer) => !isLive(layer)).map(({ name, state }) => html`<span class="layer">${name}${state !== "complete" && badge(state)}</span>`)}
      ${layers.some(isLive) && html`<span class="layer">${badge("live")}</span>`}
    </td>
    <td>${bytes(layers.reduce((sum, { sizeBytes = 0 }) => sum + Number(sizeBytes), 0))}</td>
    ${cells.map(cell)}
  </tr>`;
  const headings = [
    sorter("Segment", "rerun_segment_id"),
    "Layers",
    sorter("Size", "rerun_size_bytes"),
    ...columns.map((name) => sorter(name.replace(/^property:/, ""), name)),
  ];
  return table(headings, segments.map(row));
}
