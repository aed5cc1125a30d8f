// What counting and outlining share: the class is chosen first, and its colour tells it.

import { creation } from "../commands.js";
import { announce } from "../dom.js";
import { perform } from "../history.js";
import { inTab } from "../server.js";
import { classMap } from "../store.js";

const COLOURS = ["#0ff", "#f5f", "#f80", "#59f", "#f33", "#8f0"];

export function activeClass() {
  const chosen = inTab.get("class");
  return classMap().has(chosen) ? chosen : [...classMap().keys()][0];
}

export const colourOf = (name) => COLOURS[[...classMap().keys()].indexOf(name) % COLOURS.length];

/** Makes a class the active one. A new one is made first. */
export function chooseClass(name) {
  inTab.set("class", name);
  perform(creation(name));
  announce("changed");
}
