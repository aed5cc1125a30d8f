// What the views share that hand out one batch of images after another.

import { annotationOf } from "./annotation.js";
import { allCards, isWaiting, setSkipped, skipped } from "./cards.js";
import { confirmRest, skip } from "./commands.js";
import { button, counted, onward } from "./dom.js";
import { afresh } from "./router.js";
import { pendingImages } from "./store.js";
import { task } from "./task.js";

/** Returns the ids of the images that the next batch must not hold. */
export const excludedIds = () => [...skipped, ...pendingImages()];

/** An image that was begun is not skipped along with the rest: it comes back until it is finished. */
function skipRest() {
  const isBegun = ({ status, isAnswered }) => status === "draft" || isAnswered;
  skip(allCards().filter((card) => isWaiting(card) && !isBegun(annotationOf(card.image))));
  afresh();
}

/** Returns the button that brings skipped images back, if there are any. */
export const unskipButton = () => skipped.size > 0
  && button(`Show ${counted(skipped.size, "skipped image")} again`, () => (setSkipped([...skipped], false), afresh()));

/** Returns the buttons that end a batch of these images. */
export function batchButtons(images) {
  const canConfirm = task.confirmsCards && (task.noneText || images.some(({ guess }) => guess));
  if (!canConfirm) return [onward("Skip the rest and go on", skipRest)];
  return [onward("Confirm the rest and go on", () => confirmRest() && skipRest()), button("Skip the rest", skipRest)];
}
