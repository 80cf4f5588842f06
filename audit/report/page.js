// Every text in the data comes from a sandbox: it reaches the page only as a text node.

/**
 * What many requests have in common.
 * @typedef {object} Kind
 * @property {string} run
 * @property {string} project
 * @property {"allow" | "deny" | "file"} decision A file's row has all its text in `path`.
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
 * @property {string} operation
 * @property {string} fix The command that would allow it, if one would.
 * @property {number} count
 */
/** @typedef {{time: number, kind: Kind, path: string, sent: number, received: number, took: number}} Row */
/** @typedef {{kinds: Kind[], rows: [number, number, string, number, number, number][]}} Chunk */

/** @typedef {{time: string, run: string, kind: string, command: string, text: string}} RunEvent */
/** @typedef {{kind: string, text: string, host: string}} Finding */

/** The parts of the state that a control shows. The URL's fragment holds all of it. */
const CONTROLS = ["search", "decision", "run", "reason", "sent", "order"];
const SECRET_REASONS = ["secret_leak", "secret_blanked", "foreign_credential"];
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
  row.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  });
  return row;
}

/** @param {number} count */
const countText = (count) => count.toLocaleString();
/** @param {number} time */
const timeText = (time) => new Date(time).toLocaleString("sv");
/** @param {number} time */
const zonedText = (time) => new Date(time).toLocaleString("sv", { timeZoneName: "longOffset" });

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
const allKinds = [...new Set(allRows.map((row) => row.kind))];
const allReasons = [...new Set(allKinds.map((kind) => kind.reason))].filter(Boolean).sort();
/** @type {{project: string, note: string, events: RunEvent[], findings: Finding[]}} */
const about = JSON.parse(byId("about").textContent ?? "");
let state = new URLSearchParams();
let shownRows = allRows;

/** @param {string} name */
const chosen = (name) => state.get(name) ?? "";

function chosenTimes() {
  const [from, to] = [Date.parse(chosen("from")), Date.parse(chosen("to"))];
  return [Number.isNaN(from) ? -Infinity : from, Number.isNaN(to) ? Infinity : to];
}

/**
 * A decision or a reason in the search stands for just that, as the page spells it or as the log
 * does. Each other word or quoted phrase must be somewhere in the row.
 * @param {string} search
 */
function parseSearch(search) {
  let rest = ` ${search.toLowerCase().replace(/\s+/g, " ")} `;
  /** @param {string} phrase */
  const take = (phrase) => {
    const before = rest;
    rest = rest.replace(` ${phrase} `, " ").replace(` "${phrase}" `, " ");
    return rest !== before;
  };
  const reasons = [...new Set([...allReasons, "no_rule", "deny_rule", "allow_rule"])]
    .sort((a, b) => b.length - a.length)
    .filter((reason) => take(reason) || take(reason.replaceAll("_", " ")));
  const decisions = [
    ["allow", "allowed"],
    ["deny", "denied"],
  ].flatMap((names) => (names.some(take) ? [names[0]] : []));
  const words = [...rest.matchAll(/"([^"]+)"|[^\s"]+/g)].map((match) => match[1] ?? match[0]);
  return { reasons, decisions, words };
}

function selectRows() {
  const { reasons, decisions, words } = parseSearch(chosen("search"));
  const exact = /** @type {const} */ (["decision", "run", "reason", "host"]).filter(chosen);
  const [from, to] = chosenTimes();
  const least = Number(chosen("sent"));
  /** @type {Map<Kind, string[] | null>} */
  const known = new Map();
  /** The words left for the URL to match, or null if the kind is ruled out. @param {Kind} kind */
  const wordsLeft = (kind) => {
    if (exact.some((name) => kind[name] !== chosen(name))) return null;
    if (reasons.length && !reasons.includes(kind.reason)) return null;
    if (decisions.length && !decisions.includes(kind.decision)) return null;
    const { method, origin, status, command, address, rule, reason, detail, project } = kind;
    const text = [method, origin, status, command, address, rule, reason, detail, project];
    text.push(kind.operation);
    return words.filter((word) => !text.join(" ").toLowerCase().includes(word));
  };
  return allRows.filter(({ time, kind, path, sent }) => {
    if (time < from || time >= to || sent < least) return false;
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

/** @type {(sums: Sum[], files: number) => void} */
function drawTotals(sums, files) {
  /** @type {(of: (sum: Sum) => number) => number} */
  const total = (of) => sums.reduce((sofar, sum) => sofar + of(sum), 0);
  const denied = total((sum) => (sum.kind.decision === "deny" ? sum.requests : 0));
  const tiles = [
    ["Requests", countText(total((sum) => sum.requests)), ""],
    ["Denied", countText(denied), denied ? "denied" : ""],
    ["Hosts", countText(new Set(sums.map((sum) => sum.kind.host)).size), ""],
    ["Sent", bytesText(total((sum) => sum.sent)), ""],
    ["Received", bytesText(total((sum) => sum.received)), ""],
    ["File records", countText(files), ""],
  ];
  byId("totals").replaceChildren(
    ...tiles.map(([name, value, style]) =>
      make("div", "", make("dt", "", name), make("dd", style, value)),
    ),
  );
}

/**
 * Lets the pointer or the keyboard select a range of the timeline's bars.
 * @type {(bars: HTMLElement[], startOf: (index: number) => string) => void}
 */
function pickRanges(bars, startOf) {
  const timeline = byId("timeline");
  let [anchor, at, dragging] = [0, 0, false];
  /** @type {(index: number, extend: boolean) => void} */
  const moveTo = (index, extend) => {
    at = Math.max(0, Math.min(bars.length - 1, index));
    if (!extend) anchor = at;
    bars.forEach((bar, place) => {
      bar.classList.toggle("picked", (place - anchor) * (place - at) <= 0);
      bar.tabIndex = place === at ? 0 : -1;
    });
    bars[at]?.focus();
  };
  /** @param {PointerEvent} event */
  const barUnder = (event) => {
    const { left, width } = timeline.getBoundingClientRect();
    return Math.floor(((event.clientX - left) / width) * bars.length);
  };
  const zoom = () => {
    navigate({ from: startOf(Math.min(anchor, at)), to: startOf(Math.max(anchor, at) + 1) });
    timeline.querySelector("button")?.focus();
  };
  timeline.onpointerdown = (event) => {
    dragging = event.button === 0 && bars.length > 0;
    if (!dragging) return;
    timeline.setPointerCapture(event.pointerId);
    moveTo(barUnder(event), false);
  };
  timeline.onpointermove = (event) => dragging && moveTo(barUnder(event), true);
  timeline.onpointerup = () => dragging && zoom();
  timeline.onpointercancel = () => {
    dragging = false;
  };
  timeline.onkeydown = (event) => {
    const index = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length }[event.key];
    if (index === undefined || event.altKey) return;
    event.preventDefault();
    moveTo(index, event.shiftKey);
  };
  // A click without a pointer comes from Enter, Space or a screen reader.
  timeline.onclick = (event) => {
    const index = bars.indexOf(/** @type {HTMLElement} */ (event.target));
    if (event.detail > 0 || index < 0) return;
    if (index !== at) moveTo(index, false);
    zoom();
  };
}

/** @param {Row[]} rows */
function drawTimeline(rows) {
  const first = rows.reduce((least, row) => Math.min(least, row.time), Infinity);
  const span = rows.reduce((most, row) => Math.max(most, row.time), first) - first;
  const least = span / MOST_BARS / 1000;
  const step = 1000 * (BAR_SECONDS.find((s) => s >= least) ?? Math.ceil(least / 86400) * 86400);
  const start = first - (first % step);
  const length = rows.length && Math.max(30, Math.floor((first + span - start) / step) + 1);
  const bars = Array.from({ length }, () => ({ allow: 0, deny: 0, file: 0 }));
  for (const { time, kind } of rows) {
    bars[Math.floor((time - start) / step)][kind.decision] += kind.count;
  }
  const peak = Math.max(...bars.map((bar) => bar.allow + bar.deny + bar.file));
  const buttons = bars.map((bar, index) => {
    const from = start + index * step;
    const parts = /** @type {const} */ (["deny", "allow", "file"]).map((decision) => {
      const part = make("i", decision);
      // One denial among a million requests must still be seen.
      if (bar[decision]) part.style.height = `max(3px, ${(94 * bar[decision]) / peak}%)`;
      return part;
    });
    const requests = `${countText(bar.allow)} allowed, ${countText(bar.deny)} denied`;
    return Object.assign(make("button", "", ...parts), {
      title: `${timeText(from)}: ${requests}${bar.file ? `, ${countText(bar.file)} on files` : ""}`,
      tabIndex: index === 0 ? 0 : -1,
    });
  });
  byId("timeline").replaceChildren(...buttons);
  pickRanges(buttons, (index) => new Date(start + index * step).toISOString());
  const ticks = length ? [0, 0.25, 0.5, 0.75, 1].map((at) => start + at * length * step) : [];
  byId("axis").replaceChildren(...ticks.map((time) => make("span", "", timeText(time))));
  byId("scale").textContent = length
    ? `${durationText(step)} a bar, the tallest ${countText(peak)}`
    : "";
}

/** @param {unknown[]} groups */
function listNote(groups, remedy = "search") {
  if (groups.length === 0) return ["None."];
  const more = groups.length - LISTED_GROUPS;
  return more > 0 ? [`And ${countText(more)} more: ${remedy} to find them.`] : [];
}

/** @param {Sum[]} sums */
function drawHosts(sums) {
  const reached = sums.filter((sum) => sum.kind.decision === "allow" || sum.sent > 0);
  const hosts = group(reached, (kind) => kind.host).sort((a, b) => b.sent - a.sent);
  const rows = hosts.slice(0, LISTED_GROUPS).map(({ kind, requests, sent, received }) => {
    const share = make("i", "allow");
    share.style.width = `max(1px, ${(100 * sent) / (hosts[0].sent || 1)}%)`;
    return activeRow(
      () => navigate({ host: kind.host }),
      make("td", "", kind.host),
      make("td", "number", countText(requests)),
      make("td", "number received", bytesText(received)),
      make("td", "number", bytesText(sent)),
      make("td", "share", share),
    );
  });
  byId("hosts").replaceChildren(...rows, ...listNote(hosts).map(noteRow));
}

/** @param {string} text */
function noteRow(text) {
  return make("tr", "", Object.assign(make("td", "quiet", text), { colSpan: 5 }));
}

/** @param {string} command */
function copyable(command) {
  const code = make("code", "", command);
  const button = Object.assign(make("button", "copy", "Copy"), { ariaLabel: `Copy ${command}` });
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(code);
      button.textContent = "Press Ctrl+C";
    }
    byId("said").textContent = button.textContent;
  };
  return make("p", "", code, button);
}

function drawFindings() {
  const items = about.findings.slice(0, LISTED_GROUPS).map(({ kind, text, host }) => {
    const button = Object.assign(make("button", "finding", text), { disabled: !host });
    button.onclick = () => {
      state = new URLSearchParams();
      navigate(kind === "names" ? { search: `.${host}` } : { host });
    };
    return make("li", kind, button);
  });
  const notes = listNote(about.findings).map((text) => make("li", "quiet", text));
  byId("findings").replaceChildren(...items, ...notes);
  byId("found").hidden = items.length === 0;
}

function drawEvents() {
  const [from, to] = chosenTimes();
  const events = about.events.filter(({ time, run }) => {
    const at = Date.parse(time);
    return at >= from && at < to && (!chosen("run") || run === chosen("run"));
  });
  const items = events
    .slice(-LISTED_GROUPS)
    .reverse()
    .map(({ time, kind, text }) =>
      make("li", "", make("span", "quiet", `${timeText(Date.parse(time))} ${kind} `), text),
    );
  const notes = listNote(events, "choose a run or a time").map((text) => make("li", "quiet", text));
  byId("events").replaceChildren(...items, ...notes);
}

/** @param {Sum[]} sums */
function drawDenials(sums) {
  /** @param {Sum} sum */
  const expected = (sum) => Number(sum.kind.reason === "telemetry");
  // These have a finding, and are many enough to crowd out the rest.
  const odd = about.findings.filter(({ kind }) => kind === "names").map(({ host }) => `.${host}`);
  /** @param {Sum} sum */
  const rank = (sum) => {
    if (SECRET_REASONS.includes(sum.kind.reason)) return -1;
    return odd.some((domain) => sum.kind.host.endsWith(domain)) ? 2 : expected(sum);
  };
  const denials = group(
    sums.filter((sum) => sum.kind.decision === "deny"),
    (kind) => [kind.host, kind.reason, kind.rule, kind.fix].join("\n"),
  ).sort((a, b) => rank(a) - rank(b) || b.requests - a.requests);
  const items = denials.slice(0, LISTED_GROUPS).map((denial) => {
    const { host, reason, rule, fix } = denial.kind;
    const why = expected(denial) ? "expected telemetry" : `${reason.replaceAll("_", " ")} ${rule}`;
    const who = [...denial.commands].slice(0, 3).join(", ");
    return make(
      "li",
      "",
      make("b", expected(denial) ? "quiet" : "denied", countText(denial.requests)),
      Object.assign(make("button", "host", host || "(no host)"), {
        onclick: () => navigate({ host }),
      }),
      make("p", "quiet", who ? `${why} · ${who}` : why),
      fix ? copyable(fix) : "",
    );
  });
  const notes = listNote(denials).map((text) => make("li", "quiet", text));
  byId("denials").replaceChildren(...items, ...notes);
}

/** @param {Row} row */
function factsRow({ time, kind, path, sent, received, took }) {
  const { run, project, status, rule, reason, detail, address, command, pid, count, fix } = kind;
  /** @param {number} bytes */
  const size = (bytes) => `${bytesText(bytes)}${bytes < 1000 ? "" : ` (${countText(bytes)} B)`}`;
  const facts = {
    request: `${kind.method} ${kind.origin}${path}`.trim(),
    did: kind.operation,
    time: zonedText(time),
    decision: kind.decision,
    status: status !== "-" && status,
    sent: size(sent),
    received: size(received),
    took: took && durationText(took),
    ...{ run, project, rule, reason, detail, address, process: command, pid },
    count: count > 1 && count,
  };
  const fileFacts = { file: path, time: facts.time, run, project, process: command, pid };
  const lines = Object.entries(kind.decision === "file" ? fileFacts : facts).filter(
    ([, value]) => value,
  );
  const text = lines.map(([name, value]) => name.padEnd(9) + value).join("\n");
  return make(
    "tr",
    "",
    Object.assign(make("td", "facts", text, fix && copyable(fix)), { colSpan: 8 }),
  );
}

/** @param {Row} row */
function requestRow(row) {
  const { kind } = row;
  const denied = kind.decision === "deny";
  const url = kind.origin + row.path;
  const request = make("td", "mono", `${kind.method} ${url} ${kind.operation}`.trim());
  const moved = kind.decision === "allow" || row.sent > 0;
  const numbers = [bytesText(row.sent), bytesText(row.received), durationText(row.took)];
  const facts = factsRow(row);
  const toggle = () => {
    facts.isConnected ? facts.remove() : line.after(facts);
    line.ariaExpanded = String(facts.isConnected);
  };
  const line = activeRow(
    toggle,
    make("td", "quiet", timeText(row.time)),
    make("td", denied ? "denied" : "", kind.decision, kind.count > 1 ? ` ×${kind.count}` : ""),
    request,
    make("td", "", kind.command),
    make("td", "number", kind.status),
    ...numbers.map((text) => make("td", "number", moved ? text : "")),
  );
  return line;
}

function chosenPage() {
  const last = Math.ceil(shownRows.length / PAGE_ROWS);
  return Math.max(1, Math.min(last, Math.floor(Number(chosen("page"))) || 1));
}

function drawRequests() {
  const start = (chosenPage() - 1) * PAGE_ROWS;
  const rows = shownRows.slice(start, start + PAGE_ROWS);
  byId("requests").replaceChildren(...rows.map(requestRow));
  const range = `${countText(start + 1)}–${countText(start + rows.length)}`;
  byId("shown").textContent = rows.length ? `${range} of ${countText(shownRows.length)}` : "None.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= shownRows.length;
}

/** Makes the controls and the lists show what the URL says. */
function draw() {
  state = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) {
    const control = byId(id);
    if (control.value !== chosen(id)) control.value = chosen(id);
    if (control.value === chosen(id)) continue;
    // The URL may come from another report, and name a run or a reason that this one lacks.
    control.append(new Option(chosen(id), chosen(id), false, true));
  }
  shownRows = selectRows();
  const requests = shownRows.filter((row) => row.kind.decision !== "file");
  const sums = sumByKind(requests);
  drawTotals(sums, shownRows.length - requests.length);
  drawTimeline(shownRows);
  drawHosts(sums);
  drawDenials(sums);
  drawEvents();
  const order = chosen("order");
  if (order === "sent" || order === "received" || order === "took") {
    shownRows.sort((a, b) => b[order] - a[order]);
  } else if (order !== "oldest") {
    shownRows.reverse();
  }
  drawRequests();
  const range = chosenTimes().filter(Number.isFinite).map(timeText).join(" to ");
  const picked = [chosen("host"), range].filter(Boolean).join(", ");
  byId("reset").textContent = picked ? `Clear: ${picked}` : "Clear filters";
  byId("reset").hidden = [...state.keys()].every((name) => name === "order" || name === "page");
}

/** @param {Record<string, string>} change An empty value takes the name out of the URL. */
function navigate(change) {
  // Typing on makes no new step in the history.
  const types = Boolean(change.search && chosen("search"));
  state.delete("page");
  for (const [name, value] of Object.entries(change)) {
    value ? state.set(name, value) : state.delete(name);
  }
  history[types ? "replaceState" : "pushState"](null, "", `#${state}`);
  const focused = /** @type {HTMLInputElement} */ (document.activeElement);
  change.page ? drawRequests() : draw();
  // The keyboard must not lose its place with a control that has gone.
  if (!focused.isConnected || focused.hidden) {
    byId(byId("reset").hidden ? "search" : "reset").focus();
  } else if (focused.disabled) {
    byId(focused.id === "next" ? "previous" : "next").focus();
  }
}

function start() {
  document.title = `devbox report: ${about.project}`;
  byId("project").textContent = about.project;
  const period = allRows.length
    ? `${timeText(allRows[0].time)} to ${zonedText(allRows[allRows.length - 1].time)}`
    : "Nothing was logged";
  const runs = [...new Set(allKinds.map((kind) => kind.run))].sort().reverse();
  const count = `${countText(runs.length)} ${runs.length === 1 ? "run" : "runs"}`;
  byId("period").textContent = [period, count, about.note].filter(Boolean).join(" · ");
  const starts = about.events.filter((event) => event.kind === "start");
  const commands = new Map(starts.map((event) => [event.run, event.command.slice(0, 24)]));
  for (const id of runs) byId("run").append(new Option(`${id} ${commands.get(id) ?? ""}`, id));
  for (const reason of allReasons) {
    byId("reason").append(new Option(reason.replaceAll("_", " "), reason));
  }
  let typing = 0;
  byId("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => navigate({ search: byId("search").value }), allRows.length / 5000);
  };
  for (const id of CONTROLS.slice(1)) byId(id).onchange = () => navigate({ [id]: byId(id).value });
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("reset").onclick = () => {
    const order = chosen("order");
    state = new URLSearchParams();
    navigate({ order });
  };
  byId("previous").onclick = () => navigate({ page: String(chosenPage() - 1) });
  byId("next").onclick = () => navigate({ page: String(chosenPage() + 1) });
  addEventListener("popstate", draw);
  drawFindings();
  draw();
}

start();
