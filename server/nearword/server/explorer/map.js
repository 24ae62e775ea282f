// Draws the server's points, with labels that keep clear of each other, the dots and the arrows.

import { html, svg } from "./dom.js";
import { addressWith } from "./state.js";

const MARGIN = 44;
const LINE = 18; // the height of a label
const GAP = 7;
const REACH = 22; // how far from a dot a finger may land
const LONGEST_LABEL = 24;
const DIRECTIONS = [0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200].map((degrees) => [
  Math.cos((degrees * Math.PI) / 180),
  Math.sin((degrees * Math.PI) / 180),
]);

/** A map that is drawn again whenever its size changes, so that labels keep theirs. */
export function map(answer) {
  const frame = html("div", { class: "map" });
  const observer = new ResizeObserver(() => {
    if (!frame.isConnected) observer.disconnect();
    else if (frame.clientWidth) draw(frame, answer); // it has no width while the page waits
  });
  observer.observe(frame);
  return frame;
}

function draw(frame, answer) {
  const [width, height] = [frame.clientWidth, frame.clientHeight];
  const dots = fitted(answer.points, width, height);
  const image = svg("svg", { width, height, role: "group", "aria-label": "Map of the words" });
  frame.replaceChildren(image);
  const dotOf = (word) => dots.find((dot) => dot.word === word);
  const taken = dots.map(({ x, y }) => ({ x, y, width: GAP + 2, height: GAP + 2 }));
  for (const { tail, head } of answer.arrows ?? []) {
    image.append(arrow(dotOf(tail), dotOf(head)));
    taken.push(...boxesAlong(dotOf(tail), dotOf(head)));
  }

  for (const dot of dots) {
    const { word, x, y } = dot;
    const isInput = !answer.words?.includes(word);
    const label = svg("text", {}, shortened(word));
    // The list has the same links, so the keyboard passes over these.
    const link = svg(
      "a",
      { href: addressWith({ q: word }), class: isInput ? "input" : "", "data-word": word, tabindex: -1 },
      svg("title", {}, word),
      svg("circle", { cx: x, cy: y, r: isInput ? 6 : 4 }),
      label,
    );
    image.append(link);
    const box = freePlace({ x, y }, label.getComputedTextLength() + 4, taken, width, height);
    if (!box) {
      label.remove();
      dot.isBare = true;
      continue;
    }
    taken.push(box);
    label.setAttribute("x", box.x);
    label.setAttribute("y", box.y);
    if (box.gap > GAP) {
      const x2 = clamp(x, box.x, box.width / 2);
      const y2 = clamp(y, box.y, box.height / 2);
      image.prepend(svg("line", { class: "leader", x1: x, y1: y, x2, y2 }));
    }
  }
  image.addEventListener("click", (event) => nameBareDot(event, image, dots));
}

/** A tap at a dot that has no label shows its word, as a link, since a finger cannot hover. */
function nameBareDot(event, image, dots) {
  if (event.target.closest(".callout, text")) return;
  image.querySelector(".callout")?.remove();
  const { left, top, width } = image.getBoundingClientRect();
  const distance = ({ x, y }) => Math.hypot(left + x - event.clientX, top + y - event.clientY);
  const dot = dots.reduce((best, each) => (distance(each) < distance(best) ? each : best), dots[0]);
  if (!dot?.isBare || distance(dot) > REACH) return;
  event.preventDefault();
  const label = svg("text", { y: dot.y - REACH }, shortened(dot.word));
  const plate = svg("rect", { y: dot.y - REACH - 14, height: 28, rx: 8 });
  const ring = svg("circle", { cx: dot.x, cy: dot.y, r: 6 });
  const attributes = { class: "callout", href: addressWith({ q: dot.word }), tabindex: -1 };
  image.append(svg("a", attributes, ring, plate, label));
  const half = label.getComputedTextLength() / 2 + 10;
  const x = clamp(dot.x, width / 2, width / 2 - half);
  label.setAttribute("x", x);
  plate.setAttribute("x", x - half);
  plate.setAttribute("width", 2 * half);
}

function shortened(word) {
  const letters = [...word];
  return letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL).join("")}…` : word;
}

const clamp = (value, centre, reach) => Math.min(Math.max(value, centre - reach), centre + reach);

/** The points in pixels. Both axes have one scale, so that distances can be compared. */
function fitted(points, width, height) {
  const [across, down] = ["x", "y"].map((axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, span: Math.max(high - low, 1e-6) };
  });
  const scale = Math.min((width - 2 * MARGIN) / across.span, (height - 2 * MARGIN) / down.span);
  return points.map(({ word, x, y }) => ({
    word,
    x: width / 2 + (x - across.middle) * scale,
    y: height / 2 - (y - down.middle) * scale,
  }));
}

/** The nearest box for a label that lies inside the map and covers no taken box, if any does. */
function freePlace(dot, width, taken, mapWidth, mapHeight) {
  for (let gap = GAP; gap < 16 * GAP; gap += GAP) {
    for (const [dx, dy] of DIRECTIONS) {
      const longer = Math.max(Math.abs(dx), Math.abs(dy));
      const x = dot.x + dx * (width / 2 / longer + gap);
      const y = dot.y + dy * (LINE / 2 / longer + gap);
      const inside =
        Math.min(x, mapWidth - x) >= width / 2 && Math.min(y, mapHeight - y) >= LINE / 2;
      const covers = (box) =>
        Math.abs(box.x - x) < (box.width + width) / 2 && Math.abs(box.y - y) < (box.height + LINE) / 2;
      if (inside && !taken.some(covers)) return { x, y, width, height: LINE, gap };
    }
  }
  return null;
}

/** Small boxes that cover the line between two dots. */
function boxesAlong(from, to) {
  const steps = Math.ceil(Math.hypot(to.x - from.x, to.y - from.y) / GAP);
  return Array.from({ length: steps }, (_, step) => ({
    x: from.x + ((to.x - from.x) * step) / steps,
    y: from.y + ((to.y - from.y) * step) / steps,
    width: GAP,
    height: GAP,
  }));
}

function arrow(tail, head) {
  const tip = Math.max(Math.hypot(head.x - tail.x, head.y - tail.y) - 9, 9);
  const degrees = (Math.atan2(head.y - tail.y, head.x - tail.x) * 180) / Math.PI;
  return svg("path", {
    class: "arrow",
    d: `M9 0H${tip}m-8 -5l8 5l-8 5`,
    transform: `translate(${tail.x} ${tail.y}) rotate(${degrees})`,
  });
}
