
// Writes the stages, and the graph of the current one.

function writeCode(parent, text, hasLabels = true) {
  let end = 0;
  for (const token of text.matchAll(TOKEN)) {
    const kind = kindOf(token, text);
    parent.append(text.slice(end, token.index));
    end = token.index + token[0].length;
    const element = make("span", kind, parent, token[0]);
    if (hasLabels && (kind === "value" || kind === "block")) light(element, element.dataset.key = token[0]);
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

function markRow(element, row) {
  element.classList.toggle("picked", pickedLine !== null && lineKey(row) === pickedLine);
  element.classList.toggle("match", isMatch(row.text));
}

const isMatch = text => sought !== "" && text.toLowerCase().includes(sought);

function markRows() {
  for (const stage of shown.stages) {
    for (const element of stage.scroller.querySelectorAll(".row")) markRow(element, stage.rows[element.dataset.row]);
  }
}

function writeRows(chunk, at, first) {
  const stage = shown.stages[at], { before, after } = stage;
  stage.rows.slice(first, first + ROWS_AT_ONCE).forEach((row, offset) => {
    const element = make("div", "row", chunk);
    element.classList.toggle("added", Boolean(before) && !before.rowOf.has(row.identity));
    element.classList.toggle("doomed", Boolean(after) && !after.rowOf.has(row.identity));
    element.classList.toggle("moved", stage.moved.has(labelOf(row)));
    element.dataset.row = first + offset;
    markRow(element, row);
    const margin = make("span", "margin", element, row.spot?.[1] ?? "");
    if (row.spot) margin.title = placeText(row.spot);
    const body = make("div", "body", element);
    if (stage.kind === "text") make("code", "", body, row.text || " ");
    else writeCode(make("code", "", body), row.text, stage.kind === "optimized");
    const grounds = stage.grounds.get(labelOf(row));
    if (grounds) make("div", "rules", body, `by ${[...new Set(grounds)].join(", ")}`);
    if (row.effects !== null) writeEffects(body, row.effects);
    for (const remark of stage.remarks.get(first + offset) ?? []) writeRemark(body, remark, Boolean(before) && stage.remarks.size < 4);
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
  const { before } = stage;
  const chip = stage.chip = make("button", stage.kind, byId("pipeline"), stage.title);
  const column = stage.column = make("section", `stage ${stage.kind}`, byId("stages")), head = make("header", "", column);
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
    if (stage.moved.size) make("span", "moves", counts, `${stage.moved.size} moved`);
    else if (!added && !removed) make("span", "", counts, "reorders code");
  }
  stage.hits = make("span", "hits", head);
  stage.scroller = make("div", "rows", column);
  stage.scroller.addEventListener("scroll", () => stage.scroller.matches(":hover, :focus-within") && lead(stage, topRow(stage)));
  for (let first = 0; first < stage.rows.length; first += ROWS_AT_ONCE) {
    const chunk = make("div", "", stage.scroller);
    Object.assign(chunk.dataset, { stage: at, first });
    chunk.style.height = `${Math.min(ROWS_AT_ONCE, stage.rows.length - first) * ROW_HEIGHT}px`;
    if (first === 0 && at < 4) fill(chunk);
    else watcher.observe(chunk);
  }
}

function writeLinks(lead, names, end = "") {
  if (!names.length) return;
  const line = make("span", "", byId("lineage"), lead);
  for (const name of names) {
    const link = make(functionNamed.has(name) ? "button" : "span", "item", line, name);
    if (functionNamed.has(name)) link.dataset.function = functionNamed.get(name);
  }
  line.append(end);
}

async function showFunction(at) {
  const read = await readFunction(at), { name, last, origins, maker } = program.functions[at];
  watcher.disconnect();
  for (const id of ["pipeline", "stages", "lineage", "notice"]) byId(id).replaceChildren();
  [shown, chosen, heirs, pickedLine] = [read, null, new Set(), null];
  byId("name").textContent = name;
  if (last === null) make("small", "", byId("name"), "not in the result");
  const made = program.functions.filter(other => other.origins.includes(name));
  writeLinks(origins.length > 1 ? "Fused from" : "A copy of", origins, `by ${maker}.`);
  writeLinks("Copied to", made.filter(other => other.origins.length === 1).map(other => other.name));
  writeLinks("Fused into", made.filter(other => other.origins.length > 1).map(other => other.name));
  document.title = `${name} · ${program.title}`;
  [...byId("functions").children].forEach((entry, other) => entry.classList.toggle("current", other === at));
  byId("functions").children[at].scrollIntoView({ block: "nearest" });
  byId("stages").style.setProperty("--digits", `${shown.lastLine}`.length);
  shown.stages.forEach(writeStage);
  current = -1;
  showStage(0);
  choose(null);
}

// The stage whose graph is shown. Text has no blocks, so it borrows those of its neighbour.
const drawnStage = () => shown.stages.slice(0, current + 1).findLast(stage => stage.blocks.length) ?? shown.passes[0];

function showStage(at) {
  const stage = shown.stages[at];
  if (!stage) return;
  for (const element of [stage.column, stage.chip]) element.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (at === current) return;
  current = at;
  shown.stages.forEach((other, position) => [other.chip, other.column].forEach(e => e.classList.toggle("current", position === at)));
  const drawn = drawnStage(), { picture, elements } = drawGraph(drawn.blocks);
  nodes = elements;
  byId("flow-stage").textContent = drawn.title.startsWith("as ") ? drawn.title : `after ${drawn.title}`;
  byId("graph").replaceChildren(picture);
  zoomGraph(null);
  lightGraph();
}

// Multiplies the graph's size, or with no factor fits it into its pane.
function zoomGraph(factor) {
  const pane = byId("graph"), picture = pane.firstChild, { width, height } = picture.viewBox.baseVal;
  const fitting = Math.min(1, (pane.clientWidth - 2) / width, (pane.clientHeight - 2) / height);
  const scale = factor ? Math.min(3, Math.max(fitting, factor * picture.getAttribute("width") / width)) : Math.max(fitting, 0);
  picture.setAttribute("width", width * scale);
  picture.setAttribute("height", height * scale);
  if (factor) pane.querySelector(".lit")?.scrollIntoView({ block: "center", inline: "center" });
}
