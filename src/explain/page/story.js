
// Follows a value, a block or a source line through the stages.

const rowsWith = (stage, key) => stage.kind !== "optimized" ? [] : stage.rows.flatMap((row, at) => row.text.includes(key) && mentions(row).has(key) ? [at] : []);

function lightGraph() {
  const { blocks, rows, found = [] } = drawnStage();
  blocks.forEach((block, at) => {
    const own = found.filter(row => row >= block.start && row < block.end);
    const isHome = own.some(row => mentions(rows[row]).get(chosen)) || at === 0 && found[0] === 0;
    nodes[at].classList.toggle("lit", isHome);
    nodes[at].classList.toggle("heir", !isHome && own.length > 0);
    if (isHome) nodes[at].scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

// The rewrites of a value, and then of the value that took its place. Those of its operands in the same stage are causes.
function lifeOf(key) {
  const life = [];
  shown.stages.forEach((stage, at) => {
    const home = stage.before?.rows.find(row => row.text.includes(key) && mentions(row).get(key));
    const isCause = ([value, after, choice]) => after && value !== key && mentions(home).get(value) === false && choice?.before !== null && !choice?.isSame;
    for (const [value, after, choice] of home ? stage.rewrites.filter(isCause) : []) life.push({ at, value, after, choice, isCause: true });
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
  heirs = new Set(life.filter(event => !event.isCause).map(event => event.after).filter(after => after?.startsWith("%") && after !== key));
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
  const { name, origins } = program.functions[shown.at], defines = (stage, label) => rowsWith(stage, label).find(row => mentions(stage.rows[row]).get(label));
  const birth = shown.passes.find(stage => defines(stage, key) !== undefined), last = shown.passes.at(-1);
  if (!birth) return make("p", "hint", story, `${name} has no value ${key}.`);
  const state = (label, text) => {
    const element = make("div", "event step", story);
    make("span", "label", element, label);
    writeCode(make("code", "", element), text.trim());
  };
  state(birth.before || origins.length > 1 ? `made by ${birth.title}` : "at first", birth.rows[defines(birth, key)].text);
  if (!life.length) make("p", "hint", story, `No pass changes it in ${name}.`);
  for (const { at, value, after, choice, isCause } of life) {
    const event = make("div", "event", story);
    make("button", "", event, shown.stages[at].title).dataset.stage = at;
    const line = (label, className, text, cost) => {
      const element = make("div", `step ${className}`, event);
      make("span", "label", element, label);
      if (cost != null) make("span", "cost", element, `cost ${cost}`);
      writeCode(make("code", "", element), text);
    };
    if (isCause) line("its operand", "", value);
    if (!choice?.steps) {
      if (!choice?.isSame) line(after ? "replaces" : "drops", "", after ? `${value} ⇒ ${after}` : value);
      if (choice) line("moves", "", `${value} from ${choice.moved[0]} to ${choice.moved[1]}`);
      continue;
    }
    if (choice.before) line("was", "", ...choice.before);
    for (const [ground, from, to] of choice.steps) line(ground, "rule", `${from} ⇒ ${to}`);
    line(choice.before ? "now" : "stays", "winner", after, choice.cost);
    const weighed = choice.rivals.filter(([, cost]) => cost !== null).sort((a, b) => a[1] - b[1]);
    for (const rival of weighed.slice(0, 5)) line("beats", "rival", ...rival);
  }
  const heir = [key, ...heirs].at(-1), end = life.findLast(event => !event.isCause)?.after, row = defines(last, heir);
  state("in the end", end && !/^[%(]/.test(end) ? end : row === undefined ? "gone" : last.rows[row].text);
}

// Lights all that comes from one line of the source, and brings it into view in all stages but the one that was clicked.
function pickLine(key, clicked) {
  pickedLine = key;
  markRows();
  shown.stages.forEach((stage, at) => {
    const first = key === null ? -1 : stage.rows.findIndex(row => lineKey(row) === key);
    stage.chip.classList.toggle("has-line", first >= 0);
    if (key !== null) stage.pending = at === clicked || first < 0 ? null : () => reveal(stage, first);
  });
  catchUp();
}
