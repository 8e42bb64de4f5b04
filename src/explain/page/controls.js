
// The mouse, the keyboard, the search and the address.

// Functions are unpacked in the background, so actions take turns. The page is marked busy until the last has ended.
let lastAction = Promise.resolve();

function act(action) {
  const own = lastAction = lastAction.then(action).catch(reportError).then(() => {
    if (own === lastAction) document.body.ariaBusy = "false";
  });
  document.body.ariaBusy = "true";
}

// The address keeps the view, so that it can be linked to and gone back from.
function remember(isNewEntry) {
  const stage = shown.stages[current], row = stage.cursor ?? topRow(stage);
  const state = new URLSearchParams({ function: program.functions[shown.at].name.slice(1), stage: stage.title });
  for (const [key, value] of Object.entries({ row, value: chosen, line: pickedLine })) if (value) state.set(key, value);
  history[isNewEntry ? "pushState" : "replaceState"](null, "", `#${state}`);
}

async function restore() {
  const state = new URLSearchParams(location.hash.slice(1)), [name, title, row] = ["function", "stage", "row"].map(key => state.get(key));
  const found = functionNamed.get(`@${name}`);
  await showFunction(found ?? functionNamed.get("@main") ?? 0);
  if (name !== null && found === undefined) return notify(`This page has no function @${name}.`);
  const at = title === null ? 0 : shown.stages.findIndex(stage => stage.title === title);
  if (at < 0) notify(`@${name} has no stage “${title}”.`);
  showStage(at);
  choose(state.get("value"));
  pickLine(state.get("line"));
  if (at >= 0 && Number(row) >= 1) setCursor(shown.stages[at], Math.floor(row));
}

function notify(text) {
  byId("notice").textContent = text;
}

// On a narrow screen, the list of functions and the side pane each take the place of the stages when they are asked for.
function showPane(pane) {
  document.body.dataset.pane = pane === document.body.dataset.pane ? "" : pane;
  zoomGraph(null);
}

async function activate(target) {
  const { key, function: callee, zoom, show } = target.closest("[data-key], [data-function], [data-zoom], [data-show]")?.dataset ?? {};
  if (zoom !== undefined) return zoomGraph(Number(zoom));
  if (show !== undefined) return showPane(show);
  if (callee !== undefined) {
    await showFunction(Number(callee));
    showPane("");
    return remember(true);
  }
  const at = Number(target.closest("[data-stage]")?.dataset.stage), row = target.closest(".row");
  showStage(at);
  if (target.closest(".counts")) showNext(changesOf);
  if (key !== undefined) {
    choose(key === chosen && at >= 0 ? null : key, at);
  } else if (row && !target.closest(".remark")) {
    const line = lineKey(shown.stages[at].rows[row.dataset.row]);
    pickLine(line === pickedLine ? null : line, at);
  }
  remember(false);
}

const codeOf = [];

async function search(text) {
  sought = text.trim().toLowerCase();
  let count = 0;
  for (const [at, { name }] of program.functions.entries()) {
    const isFound = sought === "" || isMatch(name) || (codeOf[at] ??= (await unpack(at)).texts.join("\n").toLowerCase()).includes(sought);
    byId("functions").children[at].hidden = !isFound;
    count += isFound;
  }
  byId("nothing").hidden = count > 0;
  markRows();
}

function stepStage(distance) {
  showStage(current + distance);
  const stage = shown.stages[current];
  if (byId("stages").matches(":focus-within")) setCursor(stage, stage.cursor ?? topRow(stage));
}

const KEYS = new Map([
  ["ArrowLeft", () => stepStage(-1)],
  ["ArrowRight", () => stepStage(1)],
  ["ArrowUp", () => moveCursor(-1)],
  ["ArrowDown", () => moveCursor(1)],
  ["PageUp", () => moveCursor(-30)],
  ["PageDown", () => moveCursor(30)],
  ["Home", () => moveCursor(-Infinity)],
  ["End", () => moveCursor(Infinity)],
  ["n", () => showNext(changesOf)],
  ["m", () => showNext(matchesOf)],
  ["/", () => byId("filter").select()],
  ["Escape", () => [choose(null), pickLine(null)]],
]);

function onKey(event) {
  const { key, target } = event, isSearch = target === byId("filter");
  let action = isSearch ? undefined : KEYS.get(key);
  if (key === "Enter" && isSearch) action = KEYS.get("m");
  if (key === "Enter" && target.matches(".row, .row [tabindex]")) action = () => activate(target);
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  act(async () => [await action(), remember(false)]);
}

document.title = byId("title").textContent = program.title;
program.functions.forEach(({ name, first, last, isKernel }, at) => {
  const entry = make("button", last === null ? "gone" : "", byId("functions"));
  entry.dataset.function = at;
  entry.title = `${name}: ${first} instructions at first, and ${last ?? "none"} in the end`;
  make("span", "", entry, name);
  if (isKernel) make("i", "kernel", entry, "kernel");
  make("small", "", entry, `${first} → ${last ?? 0}`);
});
if (program.functions.length) {
  act(restore);
  addEventListener("popstate", () => act(restore));
  addEventListener("click", ({ target }) => act(() => activate(target)));
  addEventListener("keydown", onKey);
  addEventListener("resize", () => act(() => zoomGraph(null)));
  byId("filter").addEventListener("input", ({ target }) => act(() => search(target.value)));
  byId("stages").addEventListener("scroll", catchUp);
  byId("stages").addEventListener("scrollend", ({ target }) => target.matches(".current .rows:hover") && act(() => {
    shown.stages[current].cursor = undefined;
    remember(false);
  }), true);
} else {
  make("p", "hint", byId("stages"), "No pass ran on any function.");
}
