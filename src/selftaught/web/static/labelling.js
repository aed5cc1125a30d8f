// What the user can do to images.

import { allCards, isWaiting, setSkipped, wasSeen } from "./cards.js";
import { confirmed, emptied, labelled, relabelled, reringed, switched, withdrawn } from "./changes.js";
import { choose, finish, goOn } from "./counting.js";
import { $, announce, counted, on } from "./dom.js";
import { classesOf, isDoubted, labelsOf, marksOf, NONE, noteOf, openGuesses, project } from "./known.js";
import { hint, question } from "./messages.js";
import { pointer, stopPointing } from "./pointing.js";
import { go } from "./router.js";
import { advance, targets } from "./selection.js";
import { classMap } from "./store.js";
import { perform, rememberOn } from "./undoing.js";

const KEYS = [..."1234567890"];

/** As typed: its own spelling if a class has that, or else that of a class in another letter case. */
export function classNamed(text) {
  const name = text.normalize().trim().replace(/\s+/g, " ");
  const alike = [...classMap().keys()].filter((each) => each.toLowerCase() === name.toLowerCase());
  return alike.length === 1 && name.length > 1 ? alike[0] : name;
}

/** The change that makes a class, if it is new. A digit is its own key. */
function creation(name) {
  const taken = [...classMap().values()].map(({ key }) => key);
  const key = [name, ...KEYS].find((each) => KEYS.includes(each) && !taken.includes(each)) ?? "";
  return classMap().has(name) ? [] : [{ sheet: "classes", key: name, old: null, new: { key } }];
}

/** Marks take long to make, and one key too many would remove them all. */
async function performWithCare(changes, then) {
  const size = (value) => value?.marks.length ?? 0;
  const lost = changes.filter(({ sheet }) => sheet === "marks")
    .reduce((sum, change) => sum + Math.max(0, size(change.old) - size(change.new)), 0);
  const text = "They go with the label. To remove a single mark, click on it in the large view and press Delete.";
  if (lost && !(await question(`Remove ${counted(lost, "mark")}?`, text, "Remove"))) return;
  perform(changes);
  then?.();
}

/** With several labels, the key of a class that was given takes it away again. A name that was
 * typed is meant to be on, in place of any that it `corrects`. */
export function give(name, cards = targets(), { isTyped = false, corrects, beside = [] } = {}) {
  if (project.several && name === NONE) return giveNone(cards);
  if (project.counts) return (perform(creation(name)), choose(name));
  if (pointer()) return mark(name, cards[0].data);
  const isOn = isTyped || !cards.every(({ data }) => classesOf(data).includes(name));
  const changed = ({ data }) => (project.several ? switched(data, name, isOn, corrects) : labelled(data, name));
  performWithCare([...creation(name), ...cards.flatMap(changed), ...beside], () => cards.length && !project.several && advance(cards));
}

export const deny = (name) => project.counts || performWithCare(targets().flatMap(({ data }) => switched(data, name, false)));

export function giveNone(cards = targets()) {
  if (cards.length) performWithCare(cards.flatMap(({ data }) => emptied(data)), () => (project.counts ? goOn : advance)(cards));
}

function mark(name, data) {
  const { box, ring } = pointer();
  const others = marksOf(data).filter(([label]) => label !== name);
  if (!project.several && others.length > Number(ring?.isGuess === false && ring.label !== name)) {
    return hint(`This image has a mark of “${others[0][0]}”. For several classes on an image, set several_labels in params.yaml.`);
  }
  rering(data, ring, [name, ...box]);
}

let hasReringed = false; // so a second Delete was meant for the ring, not for the label
on("selected", () => (hasReringed = false));

/** No table holds a guess, so the page itself remembers that one was turned down. */
function rering(data, ring, newMark) {
  const changes = [...(newMark ? creation(newMark[0]) : []), ...reringed(data, ring, newMark)];
  const dismiss = (method) => () => {
    if (ring?.isGuess) noteOf(data).dismissed[method](String([ring.label, ...ring.box.slice(0, 2)]));
    announce("changed");
  };
  dismiss("add")();
  if (changes.length) perform(changes, { alsoUndo: dismiss("delete") });
  else rememberOn([data.id], dismiss("delete"), "removing a guess");
  stopPointing();
  hasReringed = true;
}

/** An odd part's guess is no class, and needs a name. */
const hasGuess = ({ data }) => openGuesses(data).some(([label]) => classMap().has(label) || label === NONE);

export function confirm() {
  if (project.counts) return targets().length && finish();
  if (pointer() && !pointer().ring) return hint("Your click has no class yet. Press one, or Esc to drop the click.");
  const cards = targets();
  if (cards.some((card) => openGuesses(card.data).length && !hasGuess(card))) return hint("Give it a class. N types a new one.");
  const open = cards.filter((card) => hasGuess(card) || (project.several && !isDoubted(card.data)));
  performWithCare(open.flatMap(({ data }) => confirmed(data, { withPlaces: $("#viewer").open })), () => cards.length && advance(cards));
}

/** A class that came after an image was dealt with is left open, for a later batch to ask about. */
const confirmAll = (cards) => perform(cards.flatMap(({ data }) => confirmed(data, noteOf(data))), { isBulk: true });

/** With several labels: whatever was not switched on in these is absent. */
export const finishStarted = () => project.counts || confirmAll(allCards().filter((card) => isWaiting(card) && noteOf(card.data).lookedFor && labelsOf(card.data).length));

/** Says whether it could: a guess that was never on screen is not confirmed. */
export function confirmRest() {
  const cards = allCards().filter(isWaiting).filter((card) => hasGuess(card) || (project.several && card.dataset.state !== "open"));
  const unseen = cards.find((card) => !wasSeen(card));
  if (unseen) {
    unseen.scrollIntoView({ block: "center" });
    hint("Look at these first, then confirm again.");
  } else confirmAll(cards);
  return !unseen;
}

export function standBy(cards = targets()) {
  perform(cards.filter(({ data }) => isDoubted(data)).map(({ data }) => relabelled(data, labelsOf(data))));
  if (cards.some(({ data }) => data.doubted)) advance(cards);
}

export function withdraw() {
  if (pointer()?.ring) return rering(targets()[0].data, pointer().ring);
  if (pointer()) return stopPointing();
  if (hasReringed && $("#viewer").open) return hint("Click on a ring first. To take the whole label away, close the large view.");
  performWithCare(targets().filter(({ data }) => labelsOf(data).length).flatMap(({ data }) => withdrawn(data)));
}

export function skip(cards = targets()) {
  const ids = cards.filter((card) => isWaiting(card) && !isDoubted(card.data)).map(({ data }) => data.id);
  if (cards.some(({ data }) => data.set === "test" || (data.isTest && !data.doubted))) {
    return hint("Skipping the hard ones would flatter the accuracy. Give your best answer.");
  }
  setSkipped(ids, true);
  if (ids.length) rememberOn(ids, () => setSkipped(ids, false), `skipping ${counted(ids.length, "image")}`);
  if (cards.length) advance(cards);
}

export function moreLike({ data }) {
  if (data.isTest) return hint("A test image must not steer which images are labeled.");
  const [x, y, across, down] = (project.hasSpots && pointer()?.box) || [];
  const spot = x === undefined ? "" : ` ${((x + across / 2) / data.size[1]).toFixed(4)} ${((y + down / 2) / data.size[0]).toFixed(4)}`;
  go("browse", { by: "like", value: data.id + spot });
}
