// What the user can do to images, whatever the task. Each command has a key and a button.

import {
  annotationOf, discardChanges, draftChanges, EMPTY, finishChanges, savedAnnotation, withdrawChanges,
} from "./annotation.js";
import { allCards, choicesFor, isWaiting, setSkipped, wasSeen } from "./cards.js";
import { $, counted } from "./dom.js";
import { perform, rememberOn } from "./history.js";
import { hint, question } from "./messages.js";
import { pick, picked } from "./pointer.js";
import { address, afresh, go } from "./router.js";
import { advance, current, move, select, selectOnly, targets } from "./selection.js";
import { classMap } from "./store.js";
import { summary } from "./summary.js";
import { task } from "./task.js";
import { isLarge, isPictureShown, openViewer } from "./viewer.js";

const KEYS = [..."1234567890"];

/** Returns the change that makes a class, if it is new. A digit is its own key. */
export function creation(name) {
  const taken = [...classMap().values()].map(({ key }) => key);
  const key = [name, ...KEYS].find((each) => KEYS.includes(each) && !taken.includes(each)) ?? "";
  return !name || classMap().has(name) ? [] : [{ sheet: "classes", key: name, old: null, new: { key } }];
}

/** Marks take long to make, so one key must not remove several unasked. Says whether it may go on. */
async function mayLoseMarks(count) {
  const text = "To remove a single mark, click on it in the large view.";
  return Boolean(await question(`Remove ${counted(count, "mark")}?`, text, "Remove"));
}

/**
 * Saves `edit(annotation)` for each card, as a draft or, with `finishes`, as its answer.
 * The class `uses` is made first, if it is new. `isOneRing` says that a lost mark was meant.
 */
export async function save(cards, edit, { finishes = false, uses = "", isOneRing = false, then } = {}) {
  const edits = cards.map(({ image }) => annotationOf(image)).map((before) => [before, edit(before)]);
  const changes = edits.flatMap(([, after], index) => {
    const { image } = cards[index];
    if (after.isWithdrawn) return withdrawChanges(image);
    return finishes ? finishChanges(image, after) : draftChanges(image, after, uses);
  });
  const lost = edits.reduce((sum, [before, after]) => sum + Math.max(0, before.marks.length - after.marks.length), 0);
  if (lost && !isOneRing && !(await mayLoseMarks(lost))) return;
  perform([...creation(uses), ...changes]);
  then?.();
}

/** The large view stays on a finished image: a second Enter must not finish one that nobody has seen. */
const moveOn = (cards) => isLarge() || advance(cards);

/** Returns a card's annotation with its guesses accepted, or else the reason why that cannot be. */
function acceptedOrWhyNot({ image }) {
  const annotation = annotationOf(image);
  if (["doubted", "disputed"].includes(annotation.status)) return "Choose with one of its buttons, or correct it yourself.";
  if (!isLarge() && !task.confirmsCards) return "Press Space to check it in the large view.";
  return task.accepted(annotation, isLarge(), image);
}

/** Finishes the selected images as they are in view. If a ring is picked, it accepts only that. */
export function confirm() {
  if (picked()?.ring) return task.giveClass(picked().ring.label, [current()]);
  if (picked()) return hint("Your click has no class yet. Give it one, or press Esc to drop it.");
  const cards = targets();
  if (!cards.length || (isLarge() && !isPictureShown())) return;
  const open = cards.filter(({ image }) => annotationOf(image).status !== "finished");
  const refusal = open.map(acceptedOrWhyNot).find((each) => typeof each === "string");
  if (refusal) return hint(refusal);
  perform(open.flatMap((card) => finishChanges(card.image, acceptedOrWhyNot(card))));
  moveOn(cards);
}

/** Finishes every card that shows an answer, and says whether none is left that needs the user. */
export function confirmRest() {
  // One that a new class has reopened since it was finished here is left to a later batch.
  const isReopened = ({ wasFinished, image }) => wasFinished && annotationOf(image).status === "open" && annotationOf(image).isAnswered;
  const waiting = allCards().filter((card) => isWaiting(card) && card.dataset.state !== "open" && !isReopened(card));
  const unseen = waiting.find((card) => !wasSeen(card));
  if (unseen) {
    unseen.scrollIntoView({ block: "center" });
    hint("Look at these first, then confirm again.");
    return false;
  }
  const left = waiting.filter((card) => typeof acceptedOrWhyNot(card) === "string");
  perform(waiting.filter((card) => !left.includes(card)).flatMap((card) => {
    // A class that came after a draft's last edit stays unknown, and a later batch asks about it.
    const [{ offered, unknown }, answer] = [annotationOf(card.image), acceptedOrWhyNot(card)];
    const late = offered ? unknown.filter((name) => !offered.includes(name) && !answer.classes.includes(name)) : [];
    return finishChanges(card.image, { ...answer, unknown: late });
  }));
  if (left.length) {
    selectOnly(left.slice(0, 1));
    hint(`${counted(left.length, "image")} still ${left.length > 1 ? "need" : "needs"} you. ${acceptedOrWhyNot(left[0])}`);
  }
  return !left.length;
}

/** Finishes the selected images as having no class at all. */
export function giveNone(cards = targets()) {
  if (!task.noneText || !cards.length || (isLarge() && !isPictureShown())) return;
  save(cards, () => EMPTY, { finishes: true, then: () => moveOn(cards) });
}

/** Takes one of the choices that Review offers for a card. */
export function choose(index, card = targets()[0]) {
  const choice = card && choicesFor(card.image)[index];
  if (!choice) return;
  select(card);
  if (choice.run) choice.run(card);
  else save([card], () => choice.answer, { finishes: true, then: () => moveOn([card]) });
}

/** Removes the picked ring. On cards, it takes the whole label away. */
export function remove() {
  if (picked()?.ring) return task.removeRing(current(), picked().ring);
  if (picked()) return pick();
  if (isLarge()) return hint("Click on a ring first. To take the whole label away, close the large view.");
  const hasRows = ({ image }) => savedAnnotation(image).isAnswered || savedAnnotation(image).marks.length > 0;
  const cards = targets();
  if (cards.some(hasRows)) save(cards.filter(hasRows), () => ({ ...EMPTY, isWithdrawn: true }));
  else discardDrafts(cards);
}

/** Goes back to what the tables and the model say. */
export async function discardDrafts(cards = targets()) {
  const added = ({ image }) => Math.max(0, annotationOf(image).marks.length - savedAnnotation(image).marks.length);
  const lost = cards.reduce((sum, card) => sum + added(card), 0);
  const changes = cards.flatMap(({ image }) => discardChanges(image));
  if (!lost || (await mayLoseMarks(lost))) perform(changes);
}

export function skip(cards = targets()) {
  if (cards.some(({ image }) => image.set === "test" || (image.isTest && !image.doubted))) {
    return hint("Skipping the hard ones would flatter the accuracy. Give your best answer.");
  }
  const ids = cards.filter(({ image }) => ["open", "draft"].includes(annotationOf(image).status)).map(({ image }) => image.id);
  setSkipped(ids, true);
  if (ids.length) rememberOn(ids, () => setSkipped(ids, false), `skipping ${counted(ids.length, "image")}`);
  if (cards.length) advance(cards);
}

/** Goes to the next image. Where rings learn from each finished one, Label first asks for new guesses. */
export async function nextImage() {
  const isDone = isLarge() && !isWaiting(current());
  if (task.confirmsCards || !isDone || address().name !== "label") return move(1, 0, {});
  $("#viewer").close();
  await afresh();
  const next = address().name === "label" && allCards().find(isWaiting);
  if (next) openViewer(next);
}

/** Shows the nearest neighbours of an image, or of the spot that is picked on it. */
export function moreLike({ image }) {
  if (image.isTest) return hint("A test image must not steer which images are labeled.");
  const [x, y, across, down] = (summary.hasSpots && picked()?.shape) || [];
  const shares = x === undefined ? [] : [(x + across / 2) / image.size[1], (y + down / 2) / image.size[0]];
  go("browse", { by: "like", value: [image.id, ...shares.map((share) => share.toFixed(4))].join(" ") });
}
