"use strict";

// Draws a control-flow graph in layers. Blocks come in reverse postorder, so an edge goes back unless its target is later.

const NODE_HEIGHT = 24, LAYER_GAP = 26, NODE_GAP = 12, MARGIN = 20, LETTER_WIDTH = 7.3, LONGEST_LABEL = 18;

function svg(tag, attributes, parent) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  parent?.append(element);
  return element;
}

// Puts blocks in layers. An edge that passes a layer has a lane there, which all edges to the same block share.
function layered(blocks) {
  const layers = [];
  const add = (layer, width) => {
    const node = { layer, width, x: 0, above: [], below: [] };
    (layers[layer] ??= []).push(node);
    return node;
  };
  const depth = blocks.map(() => 0);
  blocks.forEach((block, from) => {
    for (const to of block.successors) if (to > from) depth[to] = Math.max(depth[to], depth[from] + 1);
  });
  const nodes = blocks.map((block, at) => {
    const label = block.label.length > LONGEST_LABEL ? block.label.slice(0, LONGEST_LABEL - 1) + "…" : block.label;
    return Object.assign(add(depth[at], label.length * LETTER_WIDTH + 20), { label });
  });
  const lanes = new Map(), segments = [];
  const join = (upper, lower, nudge) => {
    upper.below.push(lower);
    lower.above.push([upper, nudge]);
  };
  // The lane to a block in a layer, with those that lead from it to the block.
  const lane = (to, layer, isBack) => {
    const target = nodes[to], toward = isBack ? -1 : 1, end = isBack ? target.layer : target.layer - 1;
    let next = target;
    const keyOf = at => `${to} ${at} ${isBack}`;
    let at = layer;
    while (at !== end + toward && !lanes.has(keyOf(at))) at += toward;
    if (at !== end + toward) next = lanes.get(keyOf(at));
    while (at !== layer) {
      at -= toward;
      const made = add(at, 0);
      lanes.set(keyOf(at), made);
      segments.push({ from: made, to: next, isBack });
      if (!isBack) join(made, next, 0);
      else if (next === target) made.beside = target;
      else join(next, made, 0);
      next = made;
    }
    return next;
  };
  blocks.forEach((block, at) => {
    const from = nodes[at], targets = [...new Set(block.successors)];
    targets.forEach((to, port) => {
      const isBack = to <= at && nodes[to].layer <= from.layer;
      const next = lane(to, isBack ? from.layer : from.layer + 1, isBack), share = (port + 1) / (targets.length + 1) - 0.5;
      if (!isBack) join(from, next, share);
      segments.push({ from, to: next, isBack, share, side: block.isBranch && targets.length === 2 ? port : null });
    });
  });
  return { layers, nodes, segments };
}

// Moves the nodes of a layer as near to their wishes as their order and widths allow.
function settle(layer) {
  const groups = [];
  let offset = 0;
  layer.forEach((node, at) => {
    if (at > 0) offset += (layer[at - 1].width + node.width) / 2 + NODE_GAP;
    node.offset = offset;
    const weight = node.width ? 1 : 3;
    let group = { sum: (node.wish - offset) * weight, weight, first: at };
    while (groups.length && groups.at(-1).sum / groups.at(-1).weight > group.sum / group.weight) {
      const last = groups.pop();
      group = { sum: last.sum + group.sum, weight: last.weight + group.weight, first: last.first };
    }
    groups.push(group);
  });
  groups.forEach((group, at) => {
    for (const node of layer.slice(group.first, groups[at + 1]?.first)) node.x = group.sum / group.weight + node.offset;
  });
}

function arrange(layers) {
  const mean = (values, otherwise) => values.length ? values.reduce((a, b) => a + b) / values.length : otherwise;
  for (let round = 0; round < 4; round++) {
    for (const layer of layers) {
      for (const node of layer) node.wish = mean(node.above.map(([upper, nudge]) => upper.x + nudge), node.x);
      for (const node of layer) if (node.beside) node.wish = round ? node.x : node.beside.wish + 1;
      if (round === 0) layer.sort((a, b) => a.wish - b.wish);
      settle(layer);
    }
    for (const layer of layers.toReversed()) {
      for (const node of layer) node.wish = mean([...node.below, ...node.above.map(([upper]) => upper)].map(n => n.x), node.x);
      settle(layer);
    }
  }
}

function pathOf({ from, to, isBack, share = 0 }) {
  const top = node => MARGIN + node.layer * (NODE_HEIGHT + LAYER_GAP), bottom = node => top(node) + NODE_HEIGHT;
  const curve = (x, y, bend, toX, toY, toBend) => `C${x} ${y + bend} ${toX} ${toY + toBend} ${toX} ${toY}`;
  const x = from.x + share * from.width, half = LAYER_GAP * 0.6, tip = to.width ? 3 : 0;
  if (!isBack) {
    const toX = to.x + Math.max(-1, Math.min(1, (x - to.x) / 60)) * to.width / 4;
    return `M${x} ${from.width ? bottom(from) : top(from)}V${bottom(from)}` + curve(x, bottom(from), half, toX, top(to) - tip, -half);
  }
  if (from.width) return `M${x} ${bottom(from)}` + curve(x, bottom(from), half, to.x, bottom(to), half);
  const start = `M${x} ${bottom(from)}V${top(from)}`;
  if (!to.width) return start + curve(x, top(from), -half, to.x, bottom(to), half);
  return start + curve(x, top(from), -half - 4, to.x + Math.sign(x - to.x) * to.width / 3, top(to) - tip, -half - 6);
}

// Each block has a `label`, `successors` and `isBranch`. Returns the picture, and the element of each block.
function drawGraph(blocks) {
  const { layers, nodes, segments } = layered(blocks);
  arrange(layers);
  const left = layers.reduce((least, layer) => Math.min(least, layer[0].x - layer[0].width / 2), Infinity) - MARGIN;
  const right = layers.reduce((most, layer) => Math.max(most, layer.at(-1).x + layer.at(-1).width / 2), -Infinity) + MARGIN;
  for (const node of layers.flat()) node.x = Math.round(node.x - left);
  const width = Math.ceil(right - left), height = 2 * MARGIN + layers.length * (NODE_HEIGHT + LAYER_GAP) - LAYER_GAP;
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The control-flow graph" });
  const marker = svg("marker", { id: "tip", viewBox: "0 0 8 8", refX: 5, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" }, picture);
  svg("path", { d: "M0 0L8 4L0 8z" }, marker);
  for (const segment of segments) {
    const kind = segment.isBack ? "back" : ["then", "else"][segment.side] ?? "";
    const path = svg("path", { class: `edge ${kind}`, d: pathOf(segment) }, picture);
    if (segment.to.width) path.setAttribute("marker-end", "url(#tip)");
  }
  const elements = nodes.map((node, at) => {
    const place = `translate(${node.x} ${MARGIN + node.layer * (NODE_HEIGHT + LAYER_GAP)})`;
    const group = svg("g", { class: "node", transform: place, "data-key": blocks[at].label }, picture);
    svg("rect", { x: -node.width / 2, width: node.width, height: NODE_HEIGHT, rx: 6 }, group);
    svg("text", { y: 16 }, group).textContent = node.label;
    svg("title", {}, group).textContent = blocks[at].label;
    return group;
  });
  return { picture, elements };
}
