
// Builds the page from its data. Whatever came from the input is only ever set as text.

const byId = id => document.getElementById(id);
const program = JSON.parse(byId("module").textContent);
const functionNamed = new Map(program.functions.map((entry, at) => [entry.name, at]));
const NAME = String.raw`[\p{Alphabetic}\p{N}_.]+`, QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const TOKEN = new RegExp(`%${NAME}|@${QUOTED}|@${NAME}|${QUOTED}|-?${NAME}`, "gu");
const EXITS = /^ {2}(ret|jump|br|switch|throw|unreachable)\b/;
const EFFECTS = new RegExp(` (${program.effects.join("|")}|convergent)\\b`, "g");
const ROWS_AT_ONCE = 80, ROW_HEIGHT = 19;

// The function on show, the stage that the graph is of, and the value or block that is lit.
let shown = null, current = 0, chosen = null, heirs = new Set(), nodes = [];

function make(tag, className, parent, text) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  if (text !== undefined) element.textContent = text;
  parent?.append(element);
  return element;
}

const placeText = spot => `${program.files[spot[0]]}:${spot[1]}:${spot[2]}`;

// Reading a function.

function readFunction(at) {
  const data = JSON.parse(byId(`function-${at}`).textContent), identities = new Map();
  const lines = data.lines.map(([text, spot, effects]) => {
    // Effects are inferred between passes, so a line that only gains some is the same line.
    const key = `${text.endsWith("{") ? text.replace(EFFECTS, "") : text} ${spot}`;
    if (!identities.has(key)) identities.set(key, identities.size);
    return { text, spot, effects, identity: identities.get(key) };
  });
  const stages = data.stages.map(stage => readStage(stage, lines));
  const labels = new Set(stages.flatMap(stage => stage.blocks.map(block => block.label)));
  placeRemarks(data.remarks, stages);
  return { at, stages, labels, lastLine: lines.reduce((most, line) => Math.max(most, line.spot?.[1] ?? 0), 0) };
}

function readStage({ title, summary, runs, blocks, rewrites }, lines) {
  const rows = [];
  for (let at = 0; at < runs.length; at += 2) for (let n = 0; n < runs[at + 1]; n++) rows.push(lines[runs[at] + n]);
  let end = 1;
  blocks = blocks.map(([length, ...successors]) => {
    const start = end;
    end += length;
    return { start, end, successors, label: rows[start].text.split(/[:(]/)[0], isBranch: rows[end - 1].text.startsWith("  br ") };
  });
  const grounds = new Map(rewrites.filter(([, , choice]) => choice?.steps.length).map(([value, , choice]) => [value, choice.steps.map(step => step[0])]));
  return { title, summary, rows, blocks, rewrites, grounds, rowOf: new Map(rows.map((row, at) => [row.identity, at])), remarks: new Map() };
}

// A remark stands at its call in the first stage and the last that have that. One whose call is in none is in the header.
function placeRemarks(remarks, stages) {
  const wanted = new Set(remarks.map(remark => `${remark.spot}`));
  const rowsAt = stages.map(stage => {
    const found = new Map();
    stage.rows.forEach((row, at) => {
      const key = row.spot && `${row.spot}`;
      if (wanted.has(key) && !found.has(key) && (at === 0 || /\b(call|launch|to_device|to_host|device_\w+)\b/.test(row.text))) found.set(key, at);
    });
    return found;
  });
  for (const remark of remarks) {
    const key = `${remark.spot}`, first = rowsAt.findIndex(rows => rows.has(key)), last = rowsAt.findLastIndex(rows => rows.has(key));
    for (const at of new Set([Math.max(first, 0), Math.max(last, 0)])) {
      const row = rowsAt[at].get(key) ?? 0, all = stages[at].remarks;
      all.set(row, [...all.get(row) ?? [], remark]);
    }
  }
}

// The keys of the values and blocks that a line mentions, each with whether the line defines it.
function mentions(row) {
  return row.mentions ??= new Map([...row.text.matchAll(TOKEN)].reverse().flatMap(token => {
    const kind = kindOf(token, row.text), isDefined = row.text[token.index + token[0].length] === ":" || token.index === 0;
    return kind === "value" || kind === "block" ? [[token[0], isDefined]] : [];
  }));
}

function kindOf({ 0: word, index }, line) {
  const before = line.slice(Math.max(0, index - 2), index);
  if (word[0] === "%") return "value";
  if (word[0] === "@") return "item";
  if (word[0] === '"') return "string";
  if (index === 2 && before === "  " || before === "= " || line[0] === "(" && before.endsWith("(")) return "op";
  if (shown.labels.has(word) && (index === 0 ? /^[^ ]*[:(]/.test(line) : EXITS.test(line))) return "block";
  return /^(-?\d|(true|false|null|nan|-?inf)$)/.test(word) ? "number" : "word";
}

// Writing it.

function writeCode(parent, text) {
  let end = 0;
  for (const token of text.matchAll(TOKEN)) {
    const kind = kindOf(token, text);
    parent.append(text.slice(end, token.index));
    end = token.index + token[0].length;
    const element = make("span", kind, parent, token[0]);
    if (kind === "value" || kind === "block") light(element, element.dataset.key = token[0]);
    if (kind === "item" && functionNamed.has(token[0])) element.dataset.function = functionNamed.get(token[0]);
  }
  parent.append(text.slice(end));
}

function light(element, key) {
  element.classList.toggle("lit", key === chosen);
  element.classList.toggle("heir", heirs.has(key));
}

function writeEffects(parent, bits) {
  const has = name => bits >> program.effects.indexOf(name) & 1;
  // One effect implies the other, so only the stronger is shown.
  const hidden = has("effect_free") || !has("effect_free_on_return") ? "effect_free_on_return" : null;
  const box = make("div", "effects", parent);
  for (const name of program.effects.filter(name => name !== hidden)) {
    make("span", has(name) ? "holds" : "lacks", box, name).title = `The callee is ${has(name) ? "" : "not "}known to be ${name}`;
  }
}

function writeRemark(parent, { sort, message, notes }, isOpen) {
  const box = make(notes.length ? "details" : "div", `remark ${sort}`, parent);
  make(notes.length ? "summary" : "div", "", box, message);
  box.open = isOpen;
  for (const [text, spot] of notes) {
    const note = make("p", text.startsWith(" ") ? "cause" : "", box, text.trim());
    if (spot) make("span", "where", note, ` line ${spot[1]}`).title = placeText(spot);
  }
}

function writeRows(chunk, at, first) {
  const stage = shown.stages[at], before = shown.stages[at - 1], after = shown.stages[at + 1];
  stage.rows.slice(first, first + ROWS_AT_ONCE).forEach((row, offset) => {
    const element = make("div", "row", chunk);
    element.classList.toggle("added", Boolean(before) && !before.rowOf.has(row.identity));
    element.classList.toggle("doomed", Boolean(after) && !after.rowOf.has(row.identity));
    const margin = make("span", "margin", element, row.spot?.[1] ?? "");
    if (row.spot) margin.title = placeText(row.spot);
    const body = make("div", "body", element);
    writeCode(make("code", "", body), row.text);
    const grounds = stage.grounds.get(row.text.slice(2, row.text.indexOf(":")));
    if (grounds) make("div", "rules", body, `by ${[...new Set(grounds)].join(", ")}`);
    if (row.effects !== undefined) writeEffects(body, row.effects);
    for (const remark of stage.remarks.get(first + offset) ?? []) writeRemark(body, remark, at > 0 && stage.remarks.size < 4);
  });
}

// Rows are written only as they come into view, which is what keeps a large function quick.
function fill(chunk) {
  if (chunk.firstChild) return;
  writeRows(chunk, Number(chunk.dataset.stage), Number(chunk.dataset.first));
  chunk.style.height = "";
}

const watcher = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && fill(entry.target)));

function writeStage(stage, at) {
  const before = shown.stages[at - 1];
  const chip = stage.chip = make("button", "", byId("pipeline"), stage.title);
  const column = stage.column = make("section", "stage", byId("stages")), head = make("header", "", column);
  chip.dataset.stage = column.dataset.stage = at;
  chip.title = head.title = stage.summary;
  make("b", "", head, stage.title);
  if (before) {
    const counts = make("button", "counts", head);
    counts.title = "Go to the next change";
    const added = stage.rows.filter(row => !before.rowOf.has(row.identity)).length;
    const removed = before.rows.filter(row => !stage.rowOf.has(row.identity)).length;
    if (added) make("span", "plus", counts, `+${added}`);
    if (removed) make("span", "minus", counts, `−${removed}`);
    if (!added && !removed) make("span", "", counts, "moves code");
  }
  stage.hits = make("span", "hits", head);
  stage.scroller = make("div", "rows", column);
  stage.scroller.addEventListener("scroll", () => stage.scroller.matches(":hover") && lead(stage, topRow(stage)));
  for (let first = 0; first < stage.rows.length; first += ROWS_AT_ONCE) {
    const chunk = make("div", "", stage.scroller);
    Object.assign(chunk.dataset, { stage: at, first });
    chunk.style.height = `${Math.min(ROWS_AT_ONCE, stage.rows.length - first) * ROW_HEIGHT}px`;
    if (first === 0 && at < 4) fill(chunk);
    else watcher.observe(chunk);
  }
}

function showFunction(at) {
  watcher.disconnect();
  for (const id of ["pipeline", "stages"]) byId(id).replaceChildren();
  [shown, chosen, heirs] = [readFunction(at), null, new Set()];
  const { name, last } = program.functions[at];
  byId("name").textContent = name;
  if (last === null) make("small", "", byId("name"), "not in the result");
  document.title = `${name} · ${program.title}`;
  [...byId("functions").children].forEach((entry, other) => entry.classList.toggle("current", other === at));
  byId("functions").children[at].scrollIntoView({ block: "nearest" });
  byId("stages").style.setProperty("--digits", `${shown.lastLine}`.length);
  shown.stages.forEach(writeStage);
  current = -1;
  showStage(0);
  choose(null);
}

function showStage(at) {
  const stage = shown.stages[at];
  if (!stage) return;
  for (const element of [stage.column, stage.chip]) element.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (at === current) return;
  current = at;
  shown.stages.forEach((other, position) => [other.chip, other.column].forEach(e => e.classList.toggle("current", position === at)));
  const { picture, elements } = drawGraph(stage.blocks);
  nodes = elements;
  byId("flow-stage").textContent = at === 0 ? stage.title : `after ${stage.title}`;
  byId("graph").replaceChildren(picture);
  nodes[0].scrollIntoView({ block: "center", inline: "center" });
  lightGraph();
}

// Scrolling.

// How far a row is below the top of what its stage shows.
function depthOf({ scroller }, at) {
  const chunk = scroller.children[Math.floor(at / ROWS_AT_ONCE)];
  fill(chunk);
  return chunk.children[at % ROWS_AT_ONCE].getBoundingClientRect().top - scroller.getBoundingClientRect().top;
}

function topRow({ scroller }) {
  const edge = scroller.getBoundingClientRect().top, isInView = element => element.getBoundingClientRect().bottom > edge;
  const chunk = [...scroller.children].find(isInView) ?? scroller.lastChild;
  fill(chunk);
  return Number(chunk.dataset.first) + Math.max(0, [...chunk.children].findIndex(isInView));
}

function scrollRowTo(stage, at, depth) {
  // The rows above are written first, or they would push this one down as they came into view.
  depthOf(stage, Math.max(0, at - ROWS_AT_ONCE / 2));
  const distance = depthOf(stage, at) - depth;
  stage.scroller.scrollTop += distance;
}

function reveal(stage, at) {
  const depth = depthOf(stage, at), height = stage.scroller.clientHeight;
  if (depth < 0 || depth > height - 2 * ROW_HEIGHT) scrollRowTo(stage, at, height / 3);
}

// Lines the other stages up with one, by the first of its rows from `first` on that each has too.
function lead(leader, first) {
  const near = leader.rows.slice(first, first + ROWS_AT_ONCE);
  for (const stage of shown.stages.filter(stage => stage !== leader)) {
    const offset = near.findIndex(row => stage.rowOf.has(row.identity));
    if (offset >= 0) stage.pending = () => scrollRowTo(stage, stage.rowOf.get(near[offset].identity), depthOf(leader, first + offset));
  }
  catchUp();
}

// A stage that is out of sight waits until it is scrolled to.
function catchUp() {
  const view = byId("stages").getBoundingClientRect();
  for (const stage of shown.stages.filter(stage => stage.pending)) {
    const { left, right } = stage.column.getBoundingClientRect();
    if (right < view.left || left > view.right) continue;
    stage.pending();
    stage.pending = null;
  }
}

// Goes round the places where the current stage has new rows, or has lost some.
function showNextChange() {
  const stage = shown.stages[current], before = shown.stages[current - 1];
  const was = stage.rows.map(row => before?.rowOf.get(row.identity));
  const isChange = at => was[at] === undefined ? was[at - 1] !== undefined : was[at - 1] !== undefined && !stage.rowOf.has(before.rows[was[at] - 1]?.identity);
  const changes = [...was.keys()].filter(isChange);
  if (!changes.length) return;
  stage.change = changes.find(at => at > stage.change) ?? changes[0];
  scrollRowTo(stage, stage.change, stage.scroller.clientHeight / 3);
  lead(stage, stage.change - 1);
}

// Following a value.

const rowsWith = (stage, key) => stage.rows.flatMap((row, at) => row.text.includes(key) && mentions(row).has(key) ? [at] : []);

function lightGraph() {
  const { blocks, rows, found = [] } = shown.stages[current];
  blocks.forEach((block, at) => {
    const own = found.filter(row => row >= block.start && row < block.end);
    const isHome = own.some(row => mentions(rows[row]).get(chosen)) || at === 0 && found[0] === 0;
    nodes[at].classList.toggle("lit", isHome);
    nodes[at].classList.toggle("heir", !isHome && own.length > 0);
    if (isHome) nodes[at].scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

// The rewrites of a value, and then of the value that took its place.
function lifeOf(key) {
  const life = [];
  shown.stages.forEach((stage, at) => {
    for (const [value, after, choice] of stage.rewrites.filter(rewrite => rewrite[0] === key)) {
      life.push({ at, value, after, choice });
      if (after?.startsWith("%")) key = after;
    }
  });
  return life;
}

// Lights a value or a block in every stage, and brings it into view in all but the one that was clicked.
function choose(key, clicked) {
  const life = key ? lifeOf(key) : [];
  chosen = key;
  heirs = new Set(life.map(event => event.after).filter(after => after?.startsWith("%") && after !== key));
  for (const element of byId("stages").querySelectorAll("[data-key]")) light(element, element.dataset.key);
  shown.stages.forEach((stage, at) => {
    stage.found = key ? rowsWith(stage, key) : [];
    stage.hits.textContent = stage.found.length ? `${key} ×${stage.found.length}` : "";
    stage.chip.classList.toggle("has", stage.found.length > 0);
    const home = [key, ...heirs].flatMap(own => own ? rowsWith(stage, own).filter(row => mentions(stage.rows[row]).get(own)) : []);
    stage.pending = at === clicked || !home.length ? null : () => reveal(stage, home[0]);
  });
  catchUp();
  lightGraph();
  writeStory(key, life);
}

function writeStory(key, life) {
  const story = byId("story");
  story.replaceChildren();
  byId("value-name").textContent = key?.startsWith("%") ? key : "";
  if (!key?.startsWith("%")) return make("p", "hint", story, "Click a value to light it in every stage, and to see what became of it.");
  if (!life.length) return make("p", "hint", story, "No pass rewrites it.");
  for (const { at, value, after, choice } of life) {
    const event = make("div", "event", story);
    make("button", "", event, shown.stages[at].title).dataset.stage = at;
    const line = (label, className, text, cost) => {
      const element = make("div", `step ${className}`, event);
      make("span", "label", element, label);
      if (cost != null) make("span", "cost", element, `cost ${cost}`);
      writeCode(make("code", "", element), text);
    };
    if (!choice) {
      line(after ? "replaces" : "drops", "", after ? `${value} ⇒ ${after}` : value);
      continue;
    }
    if (choice.before) line("was", "", ...choice.before);
    for (const [ground, from, to] of choice.steps) line(ground, "rule", `${from} ⇒ ${to}`);
    line(choice.before ? "now" : "stays", "winner", after, choice.cost);
    const weighed = choice.rivals.filter(([, cost]) => cost !== null).sort((a, b) => a[1] - b[1]);
    for (const rival of weighed.slice(0, 5)) line("beats", "rival", ...rival);
  }
}

// The address keeps the function, the stage and the value, so that a view can be linked to and gone back from.

function remember(isNewEntry) {
  const state = new URLSearchParams({ function: program.functions[shown.at].name.slice(1), stage: current });
  if (chosen) state.set("value", chosen);
  history[isNewEntry ? "pushState" : "replaceState"](null, "", `#${state}`);
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  showFunction(functionNamed.get(`@${state.get("function")}`) ?? functionNamed.get("@main") ?? 0);
  showStage(Number(state.get("stage")));
  choose(state.get("value"));
}

function onClick({ target }) {
  const { key, function: callee } = target.closest("[data-key], [data-function]")?.dataset ?? {};
  if (callee !== undefined) {
    showFunction(Number(callee));
    return remember(true);
  }
  const stage = target.closest("[data-stage]")?.dataset.stage;
  if (stage !== undefined) showStage(Number(stage));
  if (target.closest(".counts")) showNextChange();
  if (key !== undefined) choose(key === chosen && stage !== undefined ? null : key, Number(stage));
  remember(false);
}

const KEYS = new Map([
  ["ArrowLeft", () => showStage(current - 1)],
  ["ArrowRight", () => showStage(current + 1)],
  ["n", showNextChange],
  ["Escape", () => choose(null)],
]);

function onKey(event) {
  if (!KEYS.has(event.key) || event.target === byId("filter") || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS.get(event.key)();
  remember(false);
}

document.title = byId("title").textContent = program.title;
program.functions.forEach(({ name, first, last }, at) => {
  const entry = make("button", last === null ? "gone" : "", byId("functions"));
  entry.dataset.function = at;
  entry.title = `${name}: ${first} instructions at first, and ${last ?? "none"} in the end`;
  make("span", "", entry, name);
  make("small", "", entry, `${first} → ${last ?? 0}`);
});
byId("filter").addEventListener("input", ({ target }) => program.functions.forEach(({ name }, at) => {
  byId("functions").children[at].hidden = !name.toLowerCase().includes(target.value.toLowerCase());
}));
if (program.functions.length) {
  restore();
  addEventListener("popstate", restore);
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  byId("stages").addEventListener("scroll", catchUp);
} else {
  make("p", "hint", byId("stages"), "No pass ran on any function.");
}
