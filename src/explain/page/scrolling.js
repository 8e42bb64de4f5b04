
// Keeps the stages lined up, and moves through them.

// How far a row is below the top of what its stage shows.
function depthOf(stage, at) {
  return rowElement(stage, at).getBoundingClientRect().top - stage.scroller.getBoundingClientRect().top;
}

function rowElement({ scroller }, at) {
  const chunk = scroller.children[Math.floor(at / ROWS_AT_ONCE)];
  fill(chunk);
  return chunk.children[at % ROWS_AT_ONCE];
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

// Lines the other stages up with one, by the first of its rows from `first` on that each has too, or else by
// the first that comes from the same source line.
function lead(leader, first) {
  const near = leader.rows.slice(first, first + ROWS_AT_ONCE);
  for (const stage of shown.stages.filter(stage => stage !== leader)) {
    stage.rowOfLine ??= new Map(stage.rows.map((row, at) => [lineKey(row), at]).filter(([key]) => key).reverse());
    const isAlike = stage.kind === "optimized" && leader.kind === "optimized";
    const twin = row => isAlike ? stage.rowOf.get(row.identity) : stage.rowOfLine.get(lineKey(row));
    const offset = near.findIndex(row => twin(row) !== undefined);
    if (offset >= 0) stage.pending = () => scrollRowTo(stage, twin(near[offset]), depthOf(leader, first + offset));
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

// Puts the keyboard on a row. Tab then goes through its values, blocks and callees.
function setCursor(stage, at) {
  for (const old of byId("stages").querySelectorAll(".cursor")) {
    old.classList.remove("cursor");
    for (const token of old.querySelectorAll("[tabindex]")) token.removeAttribute("tabindex");
  }
  stage.cursor = Math.max(0, Math.min(stage.rows.length - 1, at));
  const element = rowElement(stage, stage.cursor);
  for (const token of element.querySelectorAll("[data-key], [data-function]")) Object.assign(token, { tabIndex: 0, role: "button" });
  element.classList.add("cursor");
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  reveal(stage, stage.cursor);
  lead(stage, topRow(stage));
}

function moveCursor(distance) {
  const stage = shown.stages[current];
  setCursor(stage, stage.cursor === undefined ? topRow(stage) + Math.trunc(distance / 2) : stage.cursor + distance);
}

// Goes to the next of the rows that `find` gives for a stage: in the current stage, then in those after it, and round again.
function showNext(find) {
  for (let step = 0; step <= shown.stages.length; step++) {
    const at = (current + step) % shown.stages.length, stage = shown.stages[at];
    const row = find(stage).find(row => step > 0 || !(row <= stage.cursor));
    if (row === undefined) continue;
    showStage(at);
    scrollRowTo(stage, row, stage.scroller.clientHeight / 3);
    return setCursor(stage, row);
  }
}

// The rows at which a stage has new code or moved code, or has lost some.
function changesOf(stage) {
  const { before, rows } = stage, was = rows.map(row => before?.rowOf.get(row.identity));
  const isChange = at => was[at] === undefined ? was[at - 1] !== undefined : was[at - 1] !== undefined && !stage.rowOf.has(before.rows[was[at] - 1]?.identity);
  return before ? [...was.keys()].filter(at => isChange(at) || stage.moved.has(labelOf(rows[at]))) : [];
}

const matchesOf = stage => [...stage.rows.keys()].filter(at => isMatch(stage.rows[at].text));
