// The pages that are about the server, and not about one entry.

import { CLOUD, call, token } from "./api.js";
import { count, date, number, python, shell } from "./format.js";
import { link, serverUrl } from "./links.js";
import { useAction } from "./load.js";
import { button, Input, problem, snippet, submit, table } from "./parts.js";
import { html, useState } from "./preact/standalone.module.js";

const LISTED = 200;

/** The lines that connect. With tokens, the SDK and the command read REDAP_TOKEN themselves. */
export const pythonClient = `import rerun as rr\n\nclient = rr.catalog.CatalogClient(${python(serverUrl)})`;
export const urlFlag = serverUrl === "rerun+http://127.0.0.1:51234" ? "" : ` --url ${shell(serverUrl)}`;
export const tokenHint = () =>
  token.get() !== "" && html`<p class="quiet">Set REDAP_TOKEN to your token first.</p>`;

export function HomePage({ entries, writable }) {
  const [limit, setLimit] = useState(LISTED);
  if (entries.length === 0) return firstRunPage(writable);
  const newest = entries.toSorted((a, b) => new Date(b.updatedAt) - new Date(a.updatedAt));
  const row = ({ id, name, kind, updatedAt }) => html`
    <tr key=${id}><td><a href=${link({ entry: name })}>${name}</a></td><td>${kind}</td><td>${date(updatedAt)}</td></tr>`;
  const total = (kind) => count(entries.filter((entry) => entry.kind === kind).length, kind);
  const rest = entries.length - limit;
  return html`
    <header><h1>Catalog</h1><p class="quiet">${total("dataset")} and ${total("table")}</p></header>
    ${writable && html`<${NewDataset} />`}
    ${table(["Name", "Kind", "Updated"], newest.slice(0, limit).map(row))}
    ${rest > 0 && html`<div class="pager">${button(`Show ${number(rest)} more`, true, () => setLimit(Infinity))}</div>`}
    <h2>Connect</h2>
    ${tokenHint()}
    ${snippet("Python", pythonClient)}
    ${snippet("Viewer", `rerun ${shell(serverUrl)}`)}`;
}

function NewDataset() {
  const action = useAction();
  const create = ({ name }) =>
    action.run(async () => {
      await call(CLOUD, "CreateDatasetEntry", { name });
      location.hash = link({ entry: name });
    });
  return html`
    <form class="toolbar" onSubmit=${submit(create)}>
      <${Input} name="name" aria-label="Name of a new dataset" placeholder="Name a new dataset, to drop files on it" required />
      <button disabled=${Boolean(action.busy)}>Create</button>
    </form>
    ${problem(action.error)}`;
}

function firstRunPage(writable) {
  const step = (title, text, code) => html`<li><h2>${title}</h2><p class="quiet">${text}</p>${code}</li>`;
  return html`<div class="narrow">
    <h1>${token.get() ? "Your token reaches no entries" : "Your catalog is empty"}</h1>
    ${writable && html`<${NewDataset} />`}
    ${tokenHint()}
    <ol class="steps">
      ${step(
        "Bring in some recordings",
        "Run this in a folder that holds .rrd files, MCAP bags or a LeRobot dataset. " +
          "To leave files where they are, use reelhouse register instead.",
        snippet("Shell", `reelhouse upload${urlFlag} --create episodes .`),
      )}
      ${step("Look at them", "They appear on this page, and in the viewer.", snippet("Viewer", `rerun ${shell(serverUrl)}`))}
      ${step(
        "Query them",
        "The stock Rerun SDK connects as it is.",
        snippet("Python", `${pythonClient}\nprint(client.get_dataset("episodes").segment_table())`),
      )}
    </ol>
  </div>`;
}

export function SignInPage({ refusal, signIn }) {
  const expiry = token.expiry();
  const reason =
    expiry < new Date() ? { message: `Your token expired at ${date(expiry.toISOString())}.` } : refusal;
  return html`<div class="narrow">
    <h1>This server needs a token</h1>
    <form class="toolbar" onSubmit=${submit((fields) => signIn(fields.token.trim()))}>
      <input name="token" type="password" aria-label="Token" placeholder="Paste a token" required pattern=${"\\s*[!-~]+\\s*"} />
      <button class="primary">Sign in</button>
    </form>
    ${token.get() !== "" && problem(reason)}
    <p class="quiet">The token stays in this tab. Whoever runs the server can make one:</p>
    ${snippet("Shell", `reelhouse token --host ${shell(location.hostname)} --permissions read`)}
  </div>`;
}
