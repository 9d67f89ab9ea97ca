
// A finding's card: closed, enough to choose it; open, its rows and stacks.

/** False for what has no stack, such as a job that fails or does not start. */
const isWait = ({ kind, site }) => kind && (kind !== "unknown" || site.func);

function findingCard(card, openAtFirst) {
  const { finding, key } = card;
  const name = shortName(finding.site) || (!finding.job && finding.what);
  const summary = spaced(
    badge(card.badge),
    span("title", spaced(finding.job && el("b", {}, finding.job), name && el("code", {}, name))),
    isWait(finding) && span("chip", joined(" · ", finding.kind, finding.protocol)),
    finding.chain?.some((link) => link.cycle) && badge({ tone: "bad", text: finding.never_ends ? "deadlock" : "likely cycle" }),
    span("meta", card.size),
    span("brief", card.brief));
  return disclosure(key, `finding ${card.badge.tone}`, openAtFirst, summary, () => cardBody(card));
}

function cardBody({ finding, key, rows }) {
  const ids = finding.goroutines && joined(", ", ...finding.goroutines, finding.count > finding.goroutines.length && "…");
  const stacks = [stackView(`${key} stack`, joined(" of goroutine ", "Stack", ids), finding), stackView(`${key} root`, "Stack behind it", finding.root)];
  return el("div", { class: "body" },
    el("dl", {},
      rows.map(({ label, text }) => [el("dt", {}, label), el("dd", { class: label }, withPlaces(text))]),
      finding.evidence?.length > 0 && [el("dt", {}, "why"), el("dd", { class: "quiet" }, finding.evidence.map((line) => el("div", {}, line)))]),
    el("div", {}, stacks),
    el("div", { class: "share" }, spaced(
      el("a", { href: linkTo(key), "data-key": "link" }, "Link to this finding"),
      el("button", { "data-key": "copy", click: () => copyCard(key) }, copied === key ? "Copied" : "Copy as text"))));
}

/** Sets off each file:line in a sentence. */
const withPlaces = (text) => text.split(/((?<!\S)\S+\.go:\d+)/).map((part, i) => (i % 2 ? el("code", {}, part) : part));

const linkTo = (key) => `#${key}`;

/** The key of the card that was copied last. */
let copied;

async function copyCard(key) {
  const text = cardText(allCards().find((card) => card.key === key));
  try {
    await navigator.clipboard.writeText(text);
    copied = key;
  } catch {
    // A page that is served over plain HTTP, as an internal port's is, has only the older way.
    const write = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
      copied = key;
    };
    document.addEventListener("copy", write);
    document.execCommand("copy");
    document.removeEventListener("copy", write);
  }
  render();
}

/** A card as text for a ticket or a chat, with its time and every frame. */
function cardText({ badge, finding, key, rows, size, time = view.time }) {
  const row = (label, text) => `  ${label.padEnd(8)} ${text}`;
  const frames = (label, stack) => (stack ?? []).map((frame, i) => row(i === 0 ? label : "", `${frame.func}  ${place(frame)}`));
  const lines = [
    joined(": ", joined(" ", badge.text.toUpperCase(), finding.kind), joined(", ", finding.job && `job "${finding.job}"`, size)),
    row("time", clock(time)),
    ...rows.map(({ label, text }) => row(label, text)),
    ...(finding.evidence ?? []).map((line) => row("why", line)),
    ...frames("stack", finding.stack),
    ...frames("root", finding.root?.stack),
  ];
  // The address's query and credentials may be a token.
  if (view.live) lines.push(row("link", location.origin + location.pathname + linkTo(key)));
  return `${lines.map(printable).join("\n")}\n`;
}

/** Lists frames, innermost first. Of a run of library frames only the call into it shows at first. */
function stackView(key, heading, wait) {
  if (!wait?.stack?.length) return null;
  const { func, line } = wait.site;
  const frames = wait.stack.map((frame) => (frame.func === func && frame.line === line ? { ...frame, user: true } : frame));
  const frameView = (frame) =>
    el("div", { class: frame.user ? "frame user" : "frame", title: `${frame.func} ${place(frame)}` },
      spaced(span("name", shortName(frame)), span("at", shortPlace(frame))));
  const parts = [];
  for (let i = 0; i < frames.length; i++) {
    const start = i;
    while (!frames[i].user && i + 1 < frames.length && !frames[i + 1].user) i++;
    const folded = frames.slice(start, i);
    if (folded.length > 1) {
      const searched = searchWords().some((word) => folded.some((frame) => matches(frame, [word])));
      parts.push(disclosure(`${key} ${start}`, "fold", searched, plural(folded.length, "library frame"), () => el("div", {}, folded.map(frameView))));
    } else {
      parts.push(folded.map(frameView));
    }
    parts.push(frameView(frames[i]));
  }
  return el("div", { class: "stack" }, el("h3", {}, heading), parts);
}
