// The small components that every page uses. Preact makes text nodes of strings, so a name cannot become markup.

import { UNAVAILABLE } from "./api.js";
import { cellText, number } from "./format.js";
import { html, useRef, useState } from "./preact/standalone.module.js";

/** The most rows that the server gives in one reply. */
const MAX_ROWS = 10_000;

export const isLive = (layer) => layer.state === "live";

export const badge = (word) => html`<span class="badge ${word}">${word}</span>`;
export const notice = (text) => html`<p class="notice">${text}</p>`;
export const note = (text) => text && html`<p class="note" role="status">${text}</p>`;
export const problem = (error) => error && html`<p class="problem" role="alert">${error.message}</p>`;

export const idLink = (id, href, current) =>
  html`<a class="id" href=${href} title=${id} aria-current=${current}><bdi dir="ltr">${id}</bdi></a>`;

export const cell = (value) =>
  value === null
    ? html`<td class="quiet">–</td>`
    : html`<td title=${cellText(value)}>${cellText(value)}</td>`;

/** A heading is text or a `th`. Each row is a `tr`. */
export const table = (headings, rows) => html`
  <div class="table"><table>
    <thead><tr>${headings.map((heading) => (typeof heading === "string" ? html`<th>${heading}</th>` : heading))}</tr></thead>
    <tbody>${rows}</tbody>
  </table></div>`;

/** Draws a result of `useLoad`. With `keep`, the old data stays while the new loads, and so does the focus. */
export function loaded({ data, error, loading }, draw, { keep = false } = {}) {
  const retrying = error?.code === UNAVAILABLE && { message: `${error.message} Trying again…` };
  return html`<div aria-busy=${Boolean(loading)}>
    ${loading && html`<p class="loading" role="status">Loading…</p>`}
    ${problem(retrying || error)}
    <div>${data !== undefined && (keep || !loading) && draw(data)}</div>
  </div>`;
}

/** Unlike a disabled button, one that cannot be used keeps the focus. */
export const button = (label, usable, act) =>
  html`<button type="button" aria-disabled=${!usable} onClick=${() => usable && act()}>${label}</button>`;

/** Says that a list is cut, and offers a longer one. */
export const more = (text, limit, setLimit) => html`
  <div class="pager">
    <span class="quiet">${text}</span>
    ${
      limit < MAX_ROWS
        ? button("Show more", true, () => setLimit(Math.min(MAX_ROWS, limit * 4)))
        : html`<span class="quiet">The console shows at most ${number(MAX_ROWS)}.</span>`
    }
  </div>`;

export const checkbox = (label, checked, change) => html`
  <label class="check">
    <input type="checkbox" checked=${checked} onChange=${(event) => change(event.target.checked)} />${label}
  </label>`;

export const select = (label, values, value, change) => html`
  <select aria-label=${label} value=${value} onChange=${(event) => change(event.target.value)}>
    ${values.map((text) => html`<option value=${text}>${text}</option>`)}
  </select>`;

/** A form's submit handler that is given the fields by name. */
export const submit = (act) => (event) => {
  event.preventDefault();
  act(Object.fromEntries(new FormData(event.target)));
};

/** An input that holds what is typed, until `value` changes. */
export function Input({ value = "", onText, ...rest }) {
  const draft = useRef({ value, text: value }).current;
  if (draft.value !== value) Object.assign(draft, { value, text: value });
  const onInput = (event) => {
    draft.text = event.target.value;
    onText?.(draft.text);
  };
  return html`<input spellcheck=${false} autocomplete="off" ...${rest} value=${draft.text} onInput=${onInput} />`;
}

export const snippet = (title, text) => html`<${Snippet} title=${title} text=${text} />`;

function Snippet({ title, text }) {
  const code = useRef();
  const [copied, setCopied] = useState(false);
  function copy() {
    // Unlike navigator.clipboard, this works on a page that came without TLS.
    getSelection().selectAllChildren(code.current);
    setCopied(document.execCommand("copy"));
    setTimeout(() => setCopied(false), 1500);
  }
  return html`<figure class="snippet">
    <figcaption>${title}<button aria-label="Copy: ${title}" onClick=${copy}>${copied ? "Copied" : "Copy"}</button></figcaption>
    <pre><code ref=${code}>${text}</code></pre>
  </figure>`;
}
