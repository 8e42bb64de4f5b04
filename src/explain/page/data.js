
// Reads the page's data. Whatever came from the input is only ever set as text.

const byId = id => document.getElementById(id);
const program = JSON.parse(byId("module").textContent);
const functionNamed = new Map(program.functions.map((entry, at) => [entry.name, at]));
const NAME = String.raw`[\p{Alphabetic}\p{N}_.]+`, QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const TOKEN = new RegExp(`%${NAME}|@${QUOTED}|@${NAME}|${QUOTED}|-?${NAME}`, "gu");
const EXITS = /^ {2}(ret|jump|br|switch|throw|unreachable)\b/;
const EFFECTS = new RegExp(` (${program.effects.join("|")}|convergent)\\b`, "g");
const SUBJECT = /\b(call|launch|to_device|to_host|device_\w+|br)\b/;
const ROWS_AT_ONCE = 80, ROW_HEIGHT = 19;

// The function on show, its current stage, the value or block that is lit, the source line that is lit, and the search.
let shown = null, current = 0, chosen = null, heirs = new Set(), nodes = [], pickedLine = null, sought = "";

function make(tag, className, parent, text) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  if (text !== undefined) element.textContent = text;
  parent?.append(element);
  return element;
}

const placeText = spot => `${program.files[spot[0]]}:${spot[1]}:${spot[2]}`;

const lineKey = row => row.spot && `${row.spot[0]}:${row.spot[1]}`;

async function unpack(at) {
  const bytes = Uint8Array.from(atob(byId(`function-${at}`).textContent), letter => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"))).json();
}

async function readFunction(at) {
  const data = await unpack(at), identities = new Map();
  const lines = data.texts.map((text, at) => {
    // Effects are inferred between passes, so a line that only gains some is the same line.
    const spot = data.spots[at], key = `${text.endsWith("{") ? text.replace(EFFECTS, "") : text} ${spot}`;
    if (!identities.has(key)) identities.set(key, identities.size);
    return { text, spot, site: data.sites[at], effects: data.effects[at], identity: identities.get(key) };
  });
  const stages = data.stages.map(stage => readStage(stage, lines)), passes = stages.filter(stage => stage.kind === "optimized");
  // Only the optimizer's stages share their labels, so only they are compared line by line.
  passes.forEach((stage, at) => [stage.before, stage.after] = [passes[at - 1], passes[at + 1]]);
  const labels = new Set(passes.flatMap(stage => stage.blocks.map(block => block.label)));
  placeRemarks(data.remarks, passes);
  return { at, stages, passes, labels, lastLine: lines.reduce((most, line) => Math.max(most, line.spot?.[1] ?? 0), 0) };
}

function readStage({ title, summary, kind, runs, blocks, rewrites }, lines) {
  const rows = [];
  for (let at = 0; at < runs.length; at += 2) for (let n = 0; n < runs[at + 1]; n++) rows.push(lines[runs[at] + n]);
  let end = 1;
  blocks = blocks.map(([length, ...successors]) => {
    const start = end;
    end += length;
    return { start, end, successors, label: rows[start].text.split(/[:(]/)[0], isBranch: rows[end - 1].text.startsWith("  br ") };
  });
  const grounds = new Map(rewrites.filter(([, , choice]) => choice?.steps?.length).map(([value, , choice]) => [value, choice.steps.map(step => step[0])]));
  const moved = new Set(rewrites.filter(([, , choice]) => choice?.moved).map(([value]) => value));
  return { title, summary, kind, rows, blocks, rewrites, grounds, moved, rowOf: new Map(rows.map((row, at) => [row.identity, at])), remarks: new Map() };
}

// A remark stands at its instruction in the first stage and the last that have that. Any other is in the last stage's header.
function placeRemarks(remarks, stages) {
  const rowsAt = stages.map(stage => {
    const found = new Map();
    stage.rows.forEach((row, at) => row.site && (!found.has(row.site) || SUBJECT.test(row.text)) && found.set(row.site, at));
    return found;
  });
  for (const remark of remarks) {
    const has = rows => rows.has(remark.site), ends = [rowsAt.findIndex(has), rowsAt.findLastIndex(has)];
    for (const at of new Set(ends[0] < 0 ? [stages.length - 1] : ends)) {
      const row = rowsAt[at].get(remark.site) ?? 0, all = stages[at].remarks;
      all.set(row, [...all.get(row) ?? [], remark]);
    }
  }
}

const labelOf = row => row.text.slice(2, row.text.indexOf(":"));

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
