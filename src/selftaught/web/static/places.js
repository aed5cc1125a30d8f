// Drawing marks, guessed places and odd spots over a picture.

import { el } from "./dom.js";
import { project, ringsOf, spoken } from "./known.js";
import { classMap } from "./store.js";

const CLOSE_UP = 5; // times enlarged
const COLOURS = ["#3f6", "#4df", "#f7f", "#fc3", "#f85", "#fff"]; // of the classes, in counting
const CROWDED = 0.4; // a ring's width, at most, as a share of the distance between evenly spread rings

export const colours = () => new Map([...classMap().keys()].map((name, rank) => [name, COLOURS[rank % COLOURS.length]]));

export function place({ size: [height, width] }, [x, y, across = 0, down = 0], kind, label = "") {
  const node = el("span", { className: `place ${kind} ${across || down ? "box" : "point"}` }, label && el("b", {}, label));
  Object.assign(node.style, { left: `${100 * x / width}%`, top: `${100 * y / height}%` });
  if (across || down) Object.assign(node.style, { width: `${100 * across / width}%`, height: `${100 * down / height}%` });
  return node;
}

export function drawPlaces(layer, data, ...more) {
  const byClass = colours();
  const rings = ringsOf(data).map(({ label, box, isGuess }) => {
    const node = place(data, box, isGuess ? "guess" : "mark", !project.counts && spoken(label) + (isGuess ? "?" : ""));
    if (project.counts) node.style.borderColor = byClass.get(label); // a name on each would hide the picture
    return node;
  });
  layer.style.setProperty("--room", `${100 * CROWDED * Math.sqrt(data.size[0] / data.size[1] / Math.max(1, rings.length))}%`);
  layer.replaceChildren(...more.filter(Boolean), ...(data.spot ? [place(data, data.spot, "spot")] : []), ...rings);
}

/** The surroundings of the odd spot, in a square. */
export function closeUp({ size: [height, width], spot: [x, y] }, src) {
  const side = Math.min(height, width, Math.max(height, width) / CLOSE_UP);
  const start = (middle, length) => `${-100 * Math.min(Math.max(middle - side / 2, 0), length - side) / side}%`;
  const image = el("img", { src, alt: "The odd spot, enlarged", draggable: false });
  Object.assign(image.style, { width: `${100 * width / side}%`, left: start(x, width), top: start(y, height) });
  return el("div", { className: "close-up" }, image);
}
