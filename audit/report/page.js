// Every text in the data comes from a sandbox: it reaches the page only as a text node.

/**
 * What many requests have in common.
 * @typedef {object} Kind
 * @property {string} run
 * @property {string} decision
 * @property {string} method
 * @property {string} origin
 * @property {string} host
 * @property {string} status
 * @property {string} command
 * @property {number} pid
 * @property {string} address
 * @property {string} rule
 * @property {string} reason
 * @property {string} detail
 * @property {string} fix The command that would allow it, if one would.
 * @property {number} count
 */
/** @typedef {{time: number, kind: Kind, path: string, sent: number, received: number, took: number}} Row */
/** @typedef {{kinds: Kind[], rows: [number, number, string, number, number, number][]}} Chunk */

const PAGE_ROWS = 50;
const LISTED_GROUPS = 200;
const MOST_BARS = 150;
const BAR_SECONDS = [0.01, 0.1, 0.25, 1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600];

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** @type {(action: () => void, ...cells: HTMLElement[]) => HTMLElement} */
function activeRow(action, ...cells) {
  const row = Object.assign(make("tr", "", ...cells), { tabIndex: 0, onclick: action });
  row.addEventListener("keydown", (event) => event.key === "Enter" && action());
  return row;
}

/** @param {number} count */
const countText = (count) => count.toLocaleString();
/** @param {number} time */
const timeText = (time) => new Date(time).toLocaleString("sv");

/** @type {(amount: number, unit: string) => string} */
const rounded = (amount, unit) => `${amount.toFixed(amount < 9.95 && amount % 1 ? 1 : 0)} ${unit}`;

/** @param {number} bytes */
function bytesText(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return rounded(bytes / 1000 ** power, ["B", "kB", "MB", "GB", "TB"][power]);
}

/** @param {number} ms */
function durationText(ms) {
  if (ms < 1000) return rounded(ms, "ms");
  if (ms < 60e3) return rounded(ms / 1000, "s");
  return ms < 3600e3 ? rounded(ms / 60e3, "min") : rounded(ms / 3600e3, "h");
}

function loadRows() {
  /** @type {Row[]} */
  const rows = [];
  let time = 0;
  for (const script of document.querySelectorAll("script.chunk")) {
    /** @type {Chunk} */
    const chunk = JSON.parse(script.textContent ?? "");
    script.remove();
    for (const [later, kind, path, sent, received, microseconds] of chunk.rows) {
      time += later;
      rows.push({ time, kind: chunk.kinds[kind], path, sent, received, took: microseconds / 1000 });
    }
  }
  return rows;
}

const allRows = loadRows();
const view = { rows: allRows, page: 0, host: "", from: -Infinity, to: Infinity };

/** Each word of the search must be somewhere in the row. */
function selectRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [decision, run] = [byId("decision").value, byId("run").value];
  /** @type {Map<Kind, string[] | null>} */
  const known = new Map();
  /** The words left for the URL to match, or null if the kind is ruled out. @param {Kind} kind */
  const wordsLeft = (kind) => {
    if (decision && kind.decision !== decision) return null;
    if ((run && kind.run !== run) || (view.host && kind.host !== view.host)) return null;
    const { method, origin, status, command, address, rule, reason, detail } = kind;
    const text = [kind.decision, method, origin, status, command, address, rule, reason, detail];
    return words.filter((word) => !text.join(" ").toLowerCase().includes(word));
  };
  return allRows.filter(({ time, kind, path }) => {
    if (time < view.from || time >= view.to) return false;
    let left = known.get(kind);
    if (left === undefined) {
      left = wordsLeft(kind);
      known.set(kind, left);
    }
    return left?.every((word) =>
      (word.includes("/") ? kind.origin + path : path).toLowerCase().includes(word),
    );
  });
}

/** @param {Row[]} rows */
function sumByKind(rows) {
  /** @type {Map<Kind, {kind: Kind, requests: number, sent: number, received: number}>} */
  const sums = new Map();
  for (const { kind, sent, received } of rows) {
    const sum = sums.get(kind) ?? { kind, requests: 0, sent: 0, received: 0 };
    if (sum.requests === 0) sums.set(kind, sum);
    sum.requests += kind.count;
    sum.sent += sent;
    sum.received += received;
  }
  return [...sums.values()];
}

/** @typedef {ReturnType<typeof sumByKind>[number]} Sum */

/** @type {(sums: Sum[], keyOf: (kind: Kind) => string) => (Sum & {commands: Set<string>})[]} */
function group(sums, keyOf) {
  const groups = new Map();
  for (const { kind, requests, sent, received } of sums) {
    const key = keyOf(kind);
    const total = groups.get(key) ?? {
      kind,
      requests: 0,
      sent: 0,
      received: 0,
      commands: new Set(),
    };
    groups.set(key, total);
    total.requests += requests;
    total.sent += sent;
    total.received += received;
    if (kind.command) total.commands.add(kind.command);
  }
  return [...groups.values()];
}

/** @param {Sum[]} sums */
function drawTotals(sums) {
  /** @type {(of: (sum: Sum) => number) => number} */
  const total = (of) => sums.reduce((sofar, sum) => sofar + of(sum), 0);
  const denied = total((sum) => (sum.kind.decision === "deny" ? sum.requests : 0));
  const tiles = [
    ["Requests", countText(total((sum) => sum.requests)), ""],
    ["Denied", countText(denied), denied ? "denied" : ""],
    ["Hosts", countText(new Set(sums.map((sum) => sum.kind.host)).size), ""],
    ["Sent", bytesText(total((sum) => sum.sent)), ""],
    ["Received", bytesText(total((sum) => sum.received)), ""],
  ];
  byId("totals").replaceChildren(
    ...tiles.map(([name, value, style]) =>
      make("div", "", make("dt", "", name), make("dd", style, value)),
    ),
  );
}

/** @param {Row[]} rows */
function drawTimeline(rows) {
  const first = rows.reduce((least, row) => Math.min(least, row.time), Infinity);
  const span = rows.reduce((most, row) => Math.max(most, row.time), first) - first;
  const least = span / MOST_BARS / 1000;
  const step = 1000 * (BAR_SECONDS.find((s) => s >= least) ?? Math.ceil(least / 86400) * 86400);
  const start = first - (first % step);
  const length = rows.length && Math.max(30, Math.floor((first + span - start) / step) + 1);
  const bars = Array.from({ length }, () => ({ allow: 0, deny: 0 }));
  for (const { time, kind } of rows) {
    bars[Math.floor((time - start) / step)][kind.decision === "deny" ? "deny" : "allow"] +=
      kind.count;
  }
  const peak = Math.max(...bars.map((bar) => bar.allow + bar.deny));
  const buttons = bars.map((bar, index) => {
    const from = start + index * step;
    const parts = /** @type {const} */ (["deny", "allow"]).map((decision) => {
      const part = make("i", decision);
      // One denial among a million requests must still be seen.
      if (bar[decision]) part.style.height = `max(3px, ${(97 * bar[decision]) / peak}%)`;
      return part;
    });
    return Object.assign(make("button", "", ...parts), {
      title: `${timeText(from)}: ${countText(bar.allow)} allowed, ${countText(bar.deny)} denied`,
      disabled: bar.allow + bar.deny === 0,
      onclick: () => update({ from, to: from + step }),
    });
  });
  byId("timeline").replaceChildren(...buttons);
  const ticks = length ? [0, 0.25, 0.5, 0.75, 1].map((at) => start + at * length * step) : [];
  byId("axis").replaceChildren(...ticks.map((time) => make("span", "", timeText(time))));
  byId("scale").textContent = length
    ? `${durationText(step)} a bar, the tallest ${countText(peak)}. Click one to zoom in.`
    : "";
}

/** @param {unknown[]} groups */
function listNote(groups) {
  if (groups.length === 0) return ["None."];
  const more = groups.length - LISTED_GROUPS;
  return more > 0 ? [`And ${countText(more)} more: search to find them.`] : [];
}

/** @param {Sum[]} sums */
function drawHosts(sums) {
  const reached = sums.filter((sum) => sum.kind.decision === "allow" || sum.sent > 0);
  const hosts = group(reached, (kind) => kind.host).sort((a, b) => b.sent - a.sent);
  const rows = hosts.slice(0, LISTED_GROUPS).map(({ kind, requests, sent, received }) => {
    const share = make("i", "allow");
    share.style.width = `max(1px, ${(100 * sent) / (hosts[0].sent || 1)}%)`;
    const numbers = [countText(requests), bytesText(received), bytesText(sent)];
    return activeRow(
      () => update({ host: kind.host }),
      make("td", "", kind.host),
      ...numbers.map((text) => make("td", "number", text)),
      make("td", "share", share),
    );
  });
  byId("hosts").replaceChildren(...rows, ...listNote(hosts).map(noteRow));
}

/** @param {string} text */
function noteRow(text) {
  return make("tr", "", Object.assign(make("td", "quiet", text), { colSpan: 5 }));
}

/** @param {Sum[]} sums */
function drawDenials(sums) {
  /** @param {Sum} sum */
  const expected = (sum) => Number(sum.kind.reason === "telemetry");
  const denials = group(
    sums.filter((sum) => sum.kind.decision === "deny"),
    (kind) => [kind.host, kind.reason, kind.rule, kind.fix].join("\n"),
  ).sort((a, b) => expected(a) - expected(b) || b.requests - a.requests);
  const items = denials.slice(0, LISTED_GROUPS).map((denial) => {
    const { host, reason, rule, fix } = denial.kind;
    const why = expected(denial) ? "expected telemetry" : `${reason.replaceAll("_", " ")} ${rule}`;
    const who = [...denial.commands].slice(0, 3).join(", ");
    return make(
      "li",
      "",
      make("b", expected(denial) ? "quiet" : "denied", countText(denial.requests)),
      Object.assign(make("button", "host", host || "(no host)"), {
        onclick: () => update({ host }),
      }),
      make("p", "quiet", who ? `${why} · ${who}` : why),
      fix ? make("code", "", fix) : "",
    );
  });
  const notes = listNote(denials).map((text) => make("li", "quiet", text));
  byId("denials").replaceChildren(...items, ...notes);
}

/** @param {Row} row */
function factsRow({ time, kind, path }) {
  const { run, rule, reason, detail, address, command, pid, count, fix } = kind;
  const facts = {
    ...{
      request: `${kind.method} ${kind.origin}${path}`.trim(),
      time: new Date(time).toISOString(),
    },
    ...{
      run,
      rule,
      reason,
      detail,
      address,
      process: command,
      pid,
      count: count > 1 && count,
      fix,
    },
  };
  const lines = Object.entries(facts).filter(([, value]) => value);
  const text = lines.map(([name, value]) => name.padEnd(9) + value).join("\n");
  return make("tr", "", Object.assign(make("td", "facts", text), { colSpan: 8 }));
}

/** @param {Row} row */
function requestRow(row) {
  const { kind } = row;
  const denied = kind.decision === "deny";
  const request = make("td", "mono", `${kind.method} ${kind.origin}${row.path}`);
  const numbers = [bytesText(row.sent), bytesText(row.received), durationText(row.took)];
  const facts = factsRow(row);
  const line = activeRow(
    () => (facts.isConnected ? facts.remove() : line.after(facts)),
    make("td", "quiet", timeText(row.time)),
    make("td", denied ? "denied" : "", kind.decision, kind.count > 1 ? ` ×${kind.count}` : ""),
    request,
    make("td", "", kind.command),
    make("td", "number", kind.status),
    ...numbers.map((text) => make("td", "number", denied && !row.sent ? "" : text)),
  );
  return line;
}

/** @param {number} page */
function drawRequests(page) {
  view.page = page;
  const start = page * PAGE_ROWS;
  const rows = view.rows.slice(start, start + PAGE_ROWS);
  byId("requests").replaceChildren(...rows.map(requestRow));
  const range = `${countText(start + 1)}–${countText(start + rows.length)}`;
  byId("shown").textContent = rows.length ? `${range} of ${countText(view.rows.length)}` : "None.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE_ROWS >= view.rows.length;
}

/** @param {Partial<typeof view>} change */
function update(change = {}) {
  Object.assign(view, change);
  view.rows = selectRows();
  const sums = sumByKind(view.rows);
  drawTotals(sums);
  drawTimeline(view.rows);
  drawHosts(sums);
  drawDenials(sums);
  const order = /** @type {"newest" | "oldest" | "sent" | "received" | "took"} */ (
    byId("order").value
  );
  if (order === "newest") view.rows.reverse();
  else if (order !== "oldest") view.rows.sort((a, b) => b[order] - a[order]);
  drawRequests(0);
  const zoom = Number.isFinite(view.from) ? timeText(view.from) : "";
  const picked = [view.host, zoom].filter(Boolean).join(", ");
  byId("reset").textContent = picked ? `Clear: ${picked}` : "Clear filters";
  byId("reset").hidden = !picked && view.rows.length === allRows.length;
}

function reset() {
  for (const id of ["search", "decision", "run"]) byId(id).value = "";
  update({ host: "", from: -Infinity, to: Infinity });
}

function start() {
  /** @type {{project: string, note: string, runs: [string, string][]}} */
  const about = JSON.parse(byId("about").textContent ?? "");
  document.title = `devbox report: ${about.project}`;
  byId("project").textContent = about.project;
  const period = allRows.length
    ? `${timeText(allRows[0].time)} to ${timeText(allRows[allRows.length - 1].time)}`
    : "Nothing was logged";
  const runs = `${about.runs.length} ${about.runs.length === 1 ? "run" : "runs"}`;
  byId("period").textContent = [period, runs, about.note].filter(Boolean).join(" · ");
  for (const [id, command] of about.runs.reverse()) {
    byId("run").append(new Option(`${id} ${command.slice(0, 24)}`, id));
  }
  let typing = 0;
  byId("search").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(update, allRows.length / 5000);
  });
  for (const id of ["decision", "run", "order"])
    byId(id).addEventListener("change", () => update());
  byId("reset").addEventListener("click", reset);
  byId("previous").addEventListener("click", () => drawRequests(view.page - 1));
  byId("next").addEventListener("click", () => drawRequests(view.page + 1));
  update();
}

start();
