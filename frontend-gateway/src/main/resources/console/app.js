// Draws the page that the address names.

import { CLOUD, call, listEntries, token } from "./api.js";
import { EntryPage } from "./entry.js";
import { number } from "./format.js";
import { HomePage, SignInPage } from "./home.js";
import { link, place } from "./links.js";
import { useLoad } from "./load.js";
import { button, loaded, notice } from "./parts.js";
import { html, render, useEffect, useLayoutEffect, useState } from "./preact/standalone.module.js";

const LISTED = 200;
const REFRESH_MS = 10_000;

function App() {
  const [here, setHere] = useState(place);
  // Each token has its own session, so nothing that one has loaded is shown to the next.
  const [session, setSession] = useState({ number: 0 });
  useLayoutEffect(() => {
    addEventListener("hashchange", () => setHere(place()));
    addEventListener("refused", ({ detail }) => setSession((old) => ({ ...old, refusal: detail })));
  }, []);
  useEffect(() => {
    document.title = here.entry ? `${here.entry} · Reelhouse` : "Reelhouse";
  }, [here.entry]);

  function signIn(text) {
    token.set(text);
    setSession((old) => ({ number: old.number + 1 }));
  }
  return session.refusal
    ? layout(null, signIn, html`<${SignInPage} refusal=${session.refusal} signIn=${signIn} />`)
    : html`<${Catalog} key=${session.number} here=${here} signIn=${signIn} />`;
}

function Catalog({ here, signIn }) {
  const entries = useLoad(listEntries, [here.entry], { everyMs: REFRESH_MS });
  const rights = useLoad((signal) => call(CLOUD, "WhoAmI", {}, { signal }), []);
  const writable = Boolean(rights.data?.canWrite);
  const named = entries.data?.find(({ name }) => name === here.entry);
  function page(all) {
    if (!here.entry) return html`<${HomePage} entries=${all} writable=${writable} />`;
    if (named) return html`<${EntryPage} key=${named.id} entry=${{ ...named, writable }} here=${here} />`;
    return !entries.loading && notice(`There is no entry “${here.entry}”.`);
  }
  return layout(
    entries.data?.length > 0 && html`<${EntryList} entries=${entries.data} current=${here.entry} />`,
    signIn,
    // An entry's page reports an outage itself.
    loaded(named ? { data: entries.data } : entries, page, { keep: true }),
  );
}

const layout = (list, signIn, page) => html`
  <aside>
    <a class="brand" href="#"><img src="console/logo.svg" alt="" />Reelhouse</a>
    <nav aria-label="Entries">${list}</nav>
    <footer>${token.get() !== "" && button("Forget token", true, () => signIn(""))}</footer>
  </aside>
  <main>${page}</main>`;

function EntryList({ entries, current }) {
  const [part, setPart] = useState("");
  const [limit, setLimit] = useState(LISTED);
  const found = entries.filter(({ name }) => name.toLowerCase().includes(part.toLowerCase()));
  const item = ({ id, name }) =>
    html`<a key=${id} href=${link({ entry: name })} title=${name} aria-current=${name === current ? "page" : null}>${name}</a>`;
  function group(title, kind) {
    const members = found.filter((entry) => entry.kind === kind);
    const rest = members.length - limit;
    return (
      members.length > 0 &&
      html`<h2>${title}</h2>
        ${members.slice(0, limit).map(item)}
        ${rest > 0 && button(`Show ${number(rest)} more`, true, () => setLimit(Infinity))}`
    );
  }
  return html`
    <input type="search" aria-label="Find an entry" placeholder="Find an entry" onInput=${(event) => setPart(event.target.value)} />
    <div>${group("Datasets", "dataset")}${group("Tables", "table")}</div>`;
}

render(html`<${App} />`, document.body);
