// What the user can do to images, and undoing it.

import { allCards, isWaiting, setSkipped, wasSeen } from "./cards.js";
import { confirmed, labelled, marked, relabelled, switched, unmarked, withdrawn } from "./changes.js";
import { $, counted } from "./dom.js";
import { classesOf, isDoubted, labelsOf, marksOf, NONE, openGuesses, project } from "./known.js";
import { hint } from "./messages.js";
import { pointer, stopPointing } from "./pointing.js";
import { go, returnTo } from "./router.js";
import { advance, selectOnly, targets } from "./selection.js";
import { classMap, submit } from "./store.js";

const KEYS = [..."1234567890"];
const undoable = [];

function remember(step) {
  undoable.push(step);
  $("#undo").disabled = false;
}

export function undo() {
  const step = undoable.pop();
  $("#undo").disabled = !undoable.length;
  step?.();
}

/** An undo goes back to the view in which the thing was done, and selects its images. */
function rememberOn(ids, reverse, text) {
  const { hash } = location;
  remember(() => {
    reverse();
    returnTo(hash);
    if (ids.length > 1) $("#viewer").close(); // it would hide all but one of them
    if (ids.length) selectOnly(allCards().filter(({ data }) => ids.includes(data.id)));
    hint(`Undid ${text}.`);
  });
}

export function perform(changes) {
  if (!changes.length) return;
  const { id } = submit(changes, { known: [...classMap().keys()] });
  const inverse = changes.map((change) => ({ ...change, old: change.new, new: change.old }));
  const ids = [...new Set(changes.filter(({ sheet }) => sheet !== "classes").map(({ key }) => key))];
  const text = ids.length ? `the change to ${counted(ids.length, "image")}` : `the class “${changes[0].key}”`;
  rememberOn(ids, () => submit(inverse, { undo: id }), text);
}

export function rename(old, name, merge) {
  const { id } = submit([], { rename: { old, new: name, merge } });
  remember(async () => {
    submit([], { undo: id });
    await go("browse", { by: "class", value: old });
    selectOnly(allCards());
    hint(`“${old}” is back.`);
  });
}

/** As typed: its own spelling if a class has that, or else that of a class in another letter case. */
export function classNamed(text) {
  const name = text.normalize().trim().replace(/\s+/g, " ");
  const alike = [...classMap().keys()].filter((each) => each.toLowerCase() === name.toLowerCase());
  return alike.length === 1 && name.length > 1 ? alike[0] : name;
}

/** The change that makes a class, if it is new. A digit is its own key. */
export function creation(name) {
  const taken = [...classMap().values()].map(({ key }) => key);
  const key = [name, ...KEYS].find((each) => KEYS.includes(each) && !taken.includes(each)) ?? "";
  return classMap().has(name) ? [] : [{ sheet: "classes", key: name, old: null, new: { key } }];
}

/** With several labels a key toggles its class. A name that was typed is meant to be on, in place
 * of any that it `corrects`. */
export function give(name, cards = targets(), { isTyped = false, corrects, beside = [] } = {}) {
  if (project.several && name === NONE) return hint("If an image has no class, press Enter on it.");
  if (pointer()) return mark(name, cards[0].data);
  const has = ({ data }) => classesOf(data).includes(name) || (!isDoubted(data) && openGuesses(data).some(([label]) => label === name));
  const isOn = isTyped || !cards.every(has);
  const changed = ({ data }) => (project.several ? switched(data, name, isOn, marksOf(data), corrects) : labelled(data, name));
  perform([...creation(name), ...cards.flatMap(changed), ...beside]);
  if (cards.length && !project.several) advance(cards);
}

function mark(name, data) {
  const { box, mark: replaced } = pointer();
  const other = marksOf(data).find((each) => String(each) !== String(replaced) && each[0] !== name);
  if (other && !project.several) {
    return hint(`This image has a mark of “${other[0]}”. For several classes on an image, set several_labels in params.yaml.`);
  }
  perform([...creation(name), ...marked(data, [name, ...box], replaced)]);
  stopPointing();
}

const hasOpenGuess = ({ data }) => openGuesses(data).length > 0
  || (project.several && !isDoubted(data) && (data.guess || labelsOf(data).length));

export function confirm() {
  const cards = targets();
  const open = cards.filter((card) => hasOpenGuess(card) || (project.several && !isDoubted(card.data)));
  perform(open.flatMap(({ data }) => confirmed(data, $("#viewer").open)));
  if (cards.length) advance(cards);
}

/** With several labels: whatever was not switched on in these is absent. */
export function finishStarted() {
  const started = allCards().filter((card) => isWaiting(card) && labelsOf(card.data).length);
  perform(started.flatMap(({ data }) => confirmed(data, false)));
}

/** Says whether it could: a guess that was never on screen is not confirmed. */
export function confirmRest() {
  const cards = allCards().filter(isWaiting).filter(hasOpenGuess);
  const unseen = cards.find((card) => !wasSeen(card));
  if (unseen) {
    unseen.scrollIntoView({ block: "center" });
    hint("Look at these first, then confirm again.");
  } else perform(cards.flatMap(({ data }) => confirmed(data, false)));
  return !unseen;
}

export function standBy(cards = targets()) {
  perform(cards.filter(({ data }) => isDoubted(data)).map(({ data }) => relabelled(data, labelsOf(data))));
  if (cards.some(({ data }) => data.doubted)) advance(cards);
}

export function withdraw() {
  const pointed = pointer();
  if (pointed?.mark) perform(unmarked(targets()[0].data, pointed.mark));
  if (pointed) return stopPointing();
  perform(targets().filter(({ data }) => labelsOf(data).length).flatMap(({ data }) => withdrawn(data)));
}

export function skip(cards = targets()) {
  const ids = cards.filter((card) => isWaiting(card) && !isDoubted(card.data)).map(({ data }) => data.id);
  if (cards.some(({ data }) => data.set === "test")) {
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
