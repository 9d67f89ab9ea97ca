
// The picture of who waits on whom: a box for each wait, peer or starved job, and an arrow for each link.

const box = { width: 250, height: 70, gapX: 184, gapY: 26, margin: 20, padding: 12 };

/** A finding's links. A report that has none, or only their sentences, has the root in their place. */
function linksOf({ chain, root, kind, held_at }) {
  if (chain?.every((link) => link.kind)) return chain;
  return root ? [{ ...root, via: kind, held_at }] : [];
}

/** Lists what to draw: cycles, then chains, the longest first, then starved jobs and lone waits. */
function pictured(cards, jobs) {
  const waits = cards.filter(({ finding }) => isWait(finding));
  const weight = (item) => {
    if (!item.finding) return 0.5;
    const links = linksOf(item.finding);
    return links.some((link) => link.cycle) ? 1e6 : links.length;
  };
  return [...waits, ...jobs.filter((job) => job.missed && job.blocked_by)].sort((a, b) => weight(b) - weight(a));
}

function waitGraph(items) {
  const nodes = new Map();
  const node = (id, tone, ...lines) => {
    if (!nodes.has(id)) nodes.set(id, { lines: lines.filter(Boolean), tone, edges: new Map() });
    return nodes.get(id);
  };
  // A link is a wait in its own right, so it shares its box with any finding at the same line.
  const waitNode = ({ job, kind, site }, tone) =>
    node(`wait ${job ?? ""} ${kind} ${site.func} ${place(site)}`, tone, job, shortName(site) || kind, shortPlace(site));
  // One proof makes an arrow certain, whatever else only suggests it.
  const connect = (from, to, edge) => from.edges.set(to, from.edges.get(to)?.inferred === false ? from.edges.get(to) : edge);

  const cards = items.filter((item) => item.finding);
  for (const { badge, finding, key } of cards) {
    const from = waitNode(finding, badge.tone);
    from.key ??= key;
    from.count = (from.count ?? 0) + finding.count;
  }
  for (const { finding } of cards) {
    const links = linksOf(finding);
    const cycle = links.some((link) => link.cycle);
    let last = waitNode(finding);
    for (const link of links) {
      const next = waitNode(link, "cause");
      const note = link.held_at && `taken at ${link.held_at.split("/").at(-1)}`;
      if (next !== last || cycle) connect(last, next, { label: link.via, note, inferred: Boolean(link.inferred), cycle });
      last = next;
    }
    const wait = links.at(-1) ?? finding;
    const address = finding.peer || finding.likely_peer;
    const limit = finding.times_out === false && "no timeout";
    if (address) {
      const peer = node(`peer ${address}`, "end", finding.peer_name, address, joined(" ", finding.protocol, "peer"));
      connect(last, peer, { label: wait.kind, note: limit, inferred: !finding.peer });
    } else if (!cycle) {
      // Two waits of one kind need not be for the same thing, so each gets a box of its own.
      const lines = [...(wait.what || wait.kind).split(": ", 2), finding.resource].filter(Boolean);
      last.end ??= [{ lines, tone: "end", edges: new Map() }, { label: wait.kind, note: limit }];
    }
  }
  for (const job of items.filter((item) => !item.finding)) {
    const blocker = cards.find(({ finding }) => finding.job === job.blocked_by);
    const to = blocker ? waitNode(blocker.finding) : node(`job ${job.blocked_by}`, "cause", job.blocked_by, "job");
    node(`starved ${job.name}`, "warn", job.name, "has not started").edges.set(to, { label: "behind" });
  }
  const ends = [...nodes.values()].filter((n) => n.end && n.edges.size === 0);
  ends.forEach((n) => n.edges.set(...n.end));
  return [...nodes.values(), ...ends.map((n) => n.end[0])];
}

/** Puts each box to the right of all that wait on it. An arrow that cannot go right is marked as going back. */
function layOut(nodes) {
  const finished = [];
  const visit = (node) => {
    node.visiting = true;
    for (const [to, edge] of node.edges) {
      if (to.visiting) edge.back = true;
      else if (to.column === undefined) visit(to);
    }
    Object.assign(node, { visiting: false, column: 0 });
    finished.push(node);
  };
  nodes.forEach((node) => node.column === undefined && visit(node));
  const forward = (node) => [...node.edges].filter(([, edge]) => !edge.back).map(([to]) => to);
  for (const node of finished.reverse()) {
    forward(node).forEach((to) => (to.column = Math.max(to.column, node.column + 1)));
  }
  // Each chain takes a row of its own, until it joins one that is placed already.
  let rows = 0;
  const placeChain = (node, row) => {
    node.x = box.margin + node.column * (box.width + box.gapX);
    node.y = box.margin + row * (box.height + box.gapY);
    forward(node).filter((to) => to.x === undefined).forEach((to, i) => to.x === undefined && placeChain(to, i === 0 ? row : rows++));
  };
  nodes.filter((node) => node.column === 0).forEach((node) => placeChain(node, rows++));
}

const ruler = document.createElement("canvas").getContext("2d");

/** Makes a line of text that fits in room. It loses its middle, since names differ at either end. */
function fitted(text, size, room, attributes) {
  ruler.font = `600 ${size}px ${getComputedStyle(document.documentElement).getPropertyValue("--mono")}`;
  const letters = [...printable(text)];
  let shown = letters.join("");
  for (let keep = Math.min(letters.length, 60); keep > 2 && ruler.measureText(shown).width > room; keep--) {
    shown = `${letters.slice(0, keep >> 1).join("")}…${letters.slice(-(keep >> 1)).join("")}`;
  }
  return svg("text", { ...attributes, "font-size": size }, shown);
}

function arrowView(from, to, edge) {
  const label = joined(" ", edge.inferred && "likely", edge.label);
  const group = (...parts) =>
    svg("g", { class: joined(" ", "arrow", edge.inferred && "inferred", edge.cycle && "cycle") }, svg("title", {}, joined(", ", label, edge.note)), parts);
  if (edge.back) {
    const [x1, x2, dip] = [from.x + box.width * 0.9, to.x + box.width * 0.1, Math.max(from.y, to.y) + box.height + box.gapY - 8];
    return group(svg("path", { d: `M${x1},${from.y + box.height} V${dip} H${x2} V${to.y + box.height + 1}` }),
      fitted(joined(", ", label, edge.note, edge.cycle && "a cycle"), 10, x1 - x2 + 40, { x: (x1 + x2) / 2, y: dip - 4 }));
  }
  const [x1, y1, x2, y2] = [from.x + box.width, from.y + box.height / 2, to.x - 1, to.y + box.height / 2];
  const [bend, x, room] = [x2 - box.gapX * 0.3, x1 + box.gapX / 2, box.gapX - 6];
  return group(svg("path", { d: `M${x1},${y1} H${bend} C${x2 - 10},${y1} ${bend},${y2} ${x2 - 10},${y2} H${x2}` }),
    fitted(label, 11, room, { x, y: y1 - 7 }), edge.note && fitted(edge.note, 10, room, { x, y: y1 + 16 }));
}

function boxView({ count, key, lines, tone, x, y }) {
  const link = key && { href: linkTo(key), "data-key": key, click: () => reveal(key) };
  const texts = lines.with(-1, joined(" · ", lines.at(-1), count > 1 && `${numbers.format(count)}×`));
  const top = y + box.height / 2 + 4 - 9 * (texts.length - 1);
  return svg(link ? "a" : "g", { class: `box ${tone}`, ...link },
    svg("title", {}, texts.join(", ")),
    svg("rect", { x, y, width: box.width, height: box.height, rx: 8 }),
    texts.map((text, i) => fitted(text, i === 0 ? 13 : 11, box.width - 2 * box.padding, { x: x + box.padding, y: top + 18 * i, class: i === 0 && "name" })));
}

function graphView(items) {
  const nodes = waitGraph(items);
  layOut(nodes);
  const width = Math.max(...nodes.map((node) => node.x)) + box.width + box.margin;
  const height = Math.max(...nodes.map((node) => node.y)) + box.height + box.gapY;
  const head = (id) => svg("marker", { id, viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("polygon", { points: "0,0 8,4 0,8" }));
  return el("div", { class: "panel", role: "region", "aria-label": "Each box waits on the box that its arrow points to", tabindex: 0 },
    svg("svg", { width, height },
      svg("g", {}, head("head"), head("cycle-head"), nodes.map((from) => [...from.edges].map(([to, edge]) => arrowView(from, to, edge)))),
      nodes.map(boxView)));
}
