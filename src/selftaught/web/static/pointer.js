// What the user has picked in the large view: a ring that exists, or a new spot or box that waits for its class.

import { $, announce, on } from "./dom.js";
import { current } from "./selection.js";

let target; // {id, shape}, and the `ring` if it is one that exists

/** Returns what is picked on the image in the large view, if anything. */
export const picked = () => ($("#viewer").open && target?.id === current()?.image.id ? target : undefined);

/** Picks {shape, ring} on the current image or, without an argument, nothing. */
export function pick(chosen) {
  target = chosen && { ...chosen, id: current().image.id };
  announce("picked");
}

$("#viewer").addEventListener("close", () => pick());
on("selected", () => target && !picked() && pick());
