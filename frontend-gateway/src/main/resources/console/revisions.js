// A dataset's place among its forks, and its history.

import { call, stream, VERSIONS } from "./api.js";
import { count, date, number } from "./format.js";
import { go, link } from "./links.js";
import { useLoad } from "./load.js";
import { badge, button, idLink, loaded, more, notice, table } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";

const PAGE_ROWS = 100;

export function RevisionsTab({ entry, here, version }) {
  const before = /^\d{1,18}$/.test(here.before) ? here.before : undefined;
  const load = (signal) =>
    call(VERSIONS, "GetHistory", { dataset: entry.name, limit: PAGE_ROWS, before }, { signal });

  function row({ revision = "0", change, layersAdded, layersRemoved, user, time }) {
    const open = here.revision === revision;
    return html`<tr key=${revision}>
      <td>${number(revision)}</td>
      <td class="wrap">${change}${open && html`<${Changes} entry=${entry} revision=${revision} />`}</td>
      <td>
        ${layersAdded && html`<span class="added">+${number(layersAdded)}</span>`}
        ${layersRemoved && html`<span class="removed">−${number(layersRemoved)}</span>`}
      </td>
      <td>${user ?? "–"}</td>
      <td>${date(time)}</td>
      <td><button aria-expanded=${open} onClick=${() => go({ revision: !open && revision }, { replace: true })}>Segments</button></td>
    </tr>`;
  }

  const draw = ({ revisions = [], ancestors = [], forks = [] }) => html`
    ${ancestors.length + forks.length > 0 && html`<h2>Forks</h2><div class="tree">${family(entry, ancestors, forks)}</div>`}
    ${revisions.length === 0 ? notice("No revisions.") : table(["Revision", "Change", "Layers", "By", "Time", ""], revisions.map(row))}
    <div class="pager">
      ${button("Newest", before !== undefined, () => go({ before: "" }))}
      ${button("Older", revisions.length === PAGE_ROWS, () => go({ before: revisions.at(-1).revision }))}
    </div>`;
  return loaded(useLoad(load, [before], { version }), draw, { keep: true });
}

/** The layers in which a revision differs from the one before. */
function Changes({ entry, revision }) {
  const [limit, setLimit] = useState(PAGE_ROWS);
  async function load(signal) {
    const at = (revision) => ({ dataset: entry.name, revision });
    const parts = await stream(
      VERSIONS,
      "DiffRevisions",
      { from: at(Math.max(0, revision - 1)), to: at(revision) },
      { signal },
    );
    return parts.flatMap(({ changes = [] }) => changes);
  }
  const item = ({ kind, segmentId, layer }) => html`<li>
    ${badge(kind.toLowerCase())}
    ${kind === "REMOVED" ? html`<span>${segmentId}</span>` : idLink(segmentId, link({ entry: entry.name, segment: segmentId }))}
    <span class="quiet">${layer}</span>
  </li>`;
  return loaded(
    useLoad(load, [revision]),
    (changes) => html`
      <ul class="changes">${changes.length === 0 ? "No layer changed." : changes.slice(0, limit).map(item)}</ul>
      ${changes.length > limit && more(`The first ${number(limit)} of ${count(changes.length, "layer")}`, limit, setLimit)}`,
  );
}

/** Each ancestor's link tells how the dataset below it was forked. */
function family(entry, ancestors, forks) {
  const self = html`<li><b>${entry.name}</b>${origin(ancestors[0])}${descendants(forks)}</li>`;
  const wrap = (child, parent, i) =>
    html`<li>${name(parent)}${origin(ancestors[i + 1])}<ul>${child}</ul></li>`;
  return html`<ul>${ancestors.reduce(wrap, self)}</ul>`;
}

const descendants = (forks = []) =>
  forks.length > 0 &&
  html`<ul>${forks.map((fork) => html`<${Branch} key=${fork.dataset} fork=${fork} />`)}</ul>`;

function Branch({ fork }) {
  const below = useLoad(
    (signal) => call(VERSIONS, "GetHistory", { dataset: fork.dataset, limit: 1 }, { signal }),
    [],
  );
  return html`<li>${name(fork)}${origin(fork)}${loaded(below, ({ forks }) => descendants(forks))}</li>`;
}

function name({ dataset, deleted }) {
  if (!dataset) return html`<span class="quiet">A dataset that your token does not reach</span>`;
  return deleted
    ? [dataset, badge("deleted")]
    : html`<a href=${link({ entry: dataset, tab: "Revisions" })}>${dataset}</a>`;
}

function origin(fork) {
  if (!fork?.dataset) return null;
  const listed = fork.listedSegments && count(fork.listedSegments, "listed segment");
  const parts = [`from revision ${number(fork.revision)}`, fork.where && `where ${fork.where}`, listed];
  return html`<span class="quiet">${parts.filter(Boolean).join(", ")}</span>`;
}
