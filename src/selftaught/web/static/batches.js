// What the views share that hand out one batch of guesses after another.

import { allCards, setSkipped, skipped } from "./cards.js";
import { button, counted, onward } from "./dom.js";
import { labelsOf, noteOf, project } from "./known.js";
import { confirmRest, finishStarted, skip } from "./labelling.js";
import { afresh } from "./router.js";
import { pendingImages } from "./store.js";

/** The images that the next batch must not hold. */
export const passed = () => [...skipped, ...pendingImages()];

/** One that was dealt with, but not for every class, comes back. */
function skipRest() {
  skip(allCards().filter(({ data }) => !(labelsOf(data).length && noteOf(data).lookedFor)));
  afresh();
}

export const unskipping = () => skipped.size > 0
  && button(`Show ${counted(skipped.size, "skipped image")} again`, () => (setSkipped([...skipped], false), afresh()));

export const goingOn = (cards) => (!project.counts && cards.some(({ guess }) => guess)
  ? [onward("Confirm the rest and go on", () => confirmRest() && skipRest()), button("Skip the rest", skipRest)]
  : [onward("Next batch", () => (finishStarted(), skipRest()))]);
