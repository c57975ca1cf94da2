// Loads what a component shows, and keeps it fresh.

import { UNAVAILABLE } from "./api.js";
import { useEffect, useState } from "./preact/standalone.module.js";

const RETRY_MS = 2000;

/**
 * Runs `load(signal)`, and again when `question` changes. The result has `data` or `error`. While
 * `loading`, `data` is still the answer to the question before. A late reply to that one is dropped.
 *
 * It loads again quietly when `version` changes, every `everyMs`, and while the server is away.
 */
export function useLoad(load, question, { version, everyMs } = {}) {
  const key = JSON.stringify(question);
  const [result, setResult] = useState({});
  useEffect(() => {
    const control = new AbortController();
    let timer;
    const later = (ms) => {
      timer = setTimeout(() => (document.hidden ? later(ms) : run()), ms);
    };
    async function run() {
      const next = await load(control.signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (control.signal.aborted) return;
      const away = next.error?.code === UNAVAILABLE;
      // An outage leaves on screen what was there.
      setResult((old) => ({ data: away && old.key === key ? old.data : undefined, ...next, key }));
      if (away || everyMs) later(away ? RETRY_MS : everyMs);
    }
    run();
    return () => {
      control.abort();
      clearTimeout(timer);
    };
  }, [key, version]);
  return result.key === key ? result : { data: result.data, loading: true };
}

/** Runs a change that the user asked for. `run(work)` never rejects: its failure is in `error`. */
export function useAction() {
  const [state, setState] = useState({});
  async function run(work) {
    setState({ busy: true });
    setState(
      await work().then(
        (result) => ({ result }),
        (error) => ({ error }),
      ),
    );
  }
  return { ...state, run };
}
