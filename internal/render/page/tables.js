
// The tables of jobs, runs, alerts and sources.

/** Makes a table. A column is [heading, cell(item), class]. On a phone, each cell shows its heading. */
function table(name, columns, items, keyOf) {
  const heads = columns.map(([heading, , className]) => el("th", { scope: "col", class: className }, heading));
  const row = (item) => el("tr", { "data-key": keyOf?.(item) },
    columns.map(([heading, cell, className]) => el("td", { class: className, "data-heading": heading }, cell(item))));
  return el("div", { class: "panel", role: "region", "aria-label": name, tabindex: 0 },
    el("table", {}, el("thead", {}, el("tr", {}, heads)), el("tbody", {}, items.map(row))));
}

const amount = (n) => (n ? numbers.format(n) : "");
const quiet = (text) => text && span("quiet", text);

const jobsTable = (jobs) => table("Jobs", [
  ["Job", (job) => spaced(el("b", {}, job.name), job.critical && span("chip", "critical"))],
  ["State", (job) => spaced(...job.states.map(badge),
    quiet(joined(", ", job.missed && `${plural(job.missed, "run")} missed`, job.blocked_by && `behind ${job.blocked_by === job.name ? "its own last run" : job.blocked_by}`)))],
  ["Running", (job) => amount(job.running), "number"],
  ["Overdue", (job) => amount(job.overdue), "number"],
  ["Deadline", (job) => duration(job.deadline_seconds), "number"],
  ["Last success", (job) => moment(job.last_success, view) || quiet("none yet"), "number"],
  ["Next due", (job) => moment(job.next_due, view), "number"],
], jobs);

const runsTable = (runs) => table("Runs", [
  ["Job", (run) => spaced(el("b", {}, run.job), quiet(joined(" · ", `run ${run.id}`, run.source)))],
  ["State", (run) => badge(run.overdue ? { tone: "bad", text: "overdue" } : { tone: "good", text: "running" })],
  ["Waits in", (run) => run.waits && el("code", {}, run.waits), "wide"],
  ["Elapsed", (run) => duration(run.elapsed_seconds), "number"],
  ["Deadline", (run) => duration(run.deadline_seconds), "number"],
], runs);

const eventKey = (e) => joined(" ", "event", e.time, e.event, e.job, e.incident, e.run);

/** An alert's row opens to all of its fields, so a diagnosis can still be read once its incident is over. */
function eventDetails(e) {
  const field = ([name, value]) => [el("dt", {}, name), el("dd", {}, String(value).split("\n").map((line) =>
    el("div", { class: line.startsWith("\t") && "at quiet" }, line.trim())))];
  return disclosure(eventKey(e), "fields", false, e.summary || e.event, () => el("dl", {}, Object.entries(e).map(field)));
}

const eventsTable = (events) => table("Alerts", [
  ["When", ({ fields }) => moment(fields.time, view), "tight"],
  ["Event", ({ tone, fields }) => badge({ tone, text: fields.event }), "tight"],
  ["Job", ({ fields }) => el("b", {}, fields.job), "job"],
  ["Summary", ({ fields }) => eventDetails(fields), "wide"],
], events, ({ fields }) => eventKey(fields));

const sourcesTable = (sources) => table("Sources", [
  ["Source", (source) => el("b", {}, source.name)],
  ["State", (source) => badge(source.state)],
  ["Notes", (source) => source.notes, "wide quiet"],
  ["Goroutines", (source) => amount(source.goroutines), "number"],
], sources);
