// What the tables say of one image, and what is guessed about the rest.

import { classMap, valueOf } from "./store.js";

export const NONE = "_none";
export const project = { several: false, counts: false, hasSpots: false };

const SAME_SPOT = 0.05; // of the picture's longer side

/** By image, what this visit to a view knows and no table holds: `dismissed` guesses, whether
 * its counting `isBegun`, and the classes that were on offer when it was last changed, as `lookedFor`. */
export const notes = new Map();
export const noteOf = ({ id }) => notes.get(id) ?? notes.set(id, { dismissed: new Set() }).get(id);

/** Each is [label, x, y, width, height], in the picture's pixels. */
export const marksOf = ({ id }) => valueOf("marks", id)?.marks ?? [];

const isMarked = (data, name) => marksOf(data).some(([label]) => label === name);

/** Its rows' labels or, if the table has none, its folder's; and those of its marks. */
export function labelsOf(data) {
  const marked = marksOf(data).map(([label]) => label);
  const stated = valueOf("labels", data.id)?.labels ?? [(project.several || !marked.length) && data.own];
  return [...new Set([...stated, ...marked])].filter((name) => name && !(marked.length && name === NONE)).sort();
}

export const classesOf = (data) => labelsOf(data).filter((name) => name !== NONE);

/** With several labels, the classes that nobody has looked for in it. In counting, those whose
 * marks may not be all. */
export function unknownOf(data) {
  const value = valueOf("labels", data.id);
  const isSeen = value ? value.labels.some(Boolean) : data.own;
  const present = labelsOf(data);
  const isOpen = (name) => !isSeen || value?.unknown?.includes(name);
  return [...classMap().keys()].filter((name) => (project.counts
    ? isOpen(name) || (present.includes(name) && !isMarked(data, name)) : isOpen(name) && !present.includes(name)));
}

export const isDoubted = (data) => Boolean(data.doubted) && !valueOf("labels", data.id)?.checked
  && labelsOf(data).join(", ") === data.doubted;

export const isFinished = (data) => labelsOf(data).length > 0 && !(project.several && unknownOf(data).length);

/** What was found and still waits for a yes, each as [label, x, y]. A spot holds one thing: a mark
 * if there is one, and else the surest guess. */
export function openGuesses(data) {
  if (isDoubted(data)) return data.found;
  if (isFinished(data)) return [];
  if (project.counts) {
    const asked = noteOf(data).isBegun ? [] : unknownOf(data).filter((name) => !isMarked(data, name));
    return data.found.filter(([label]) => asked.includes(label));
  }
  const reach = SAME_SPOT * Math.max(...data.size);
  const covers = ([label, x, y]) => ([other, left, top, across = 0, down = 0]) => other !== label && x !== null && left !== null
    && Math.hypot(x - left - across / 2, y - top - down / 2) < reach;
  const asked = project.several && unknownOf(data);
  return data.found.filter((guess, rank) => (!asked || asked.includes(guess[0])) && !noteOf(data).dismissed.has(String(guess))
    && ![...marksOf(data), ...data.found.slice(0, rank)].some(covers(guess)));
}

/** All that is drawn on the picture and can be picked, each as {label, box, isGuess}. */
export const ringsOf = (data) => [
  ...marksOf(data).map(([label, ...box]) => ({ label, box, isGuess: false })),
  ...openGuesses(data).filter(([, x]) => x !== null).map(([label, x, y]) => ({ label, box: [x, y, 0, 0], isGuess: true }))];

/** As in "12 pear, 3 apple". */
export function tallyOf(data) {
  const labels = ringsOf(data).map(({ label }) => label);
  return [...new Set(labels)].sort().map((name) => `${labels.filter((label) => label === name).length} ${name}`).join(", ");
}

export const spoken = (name) => (name === "_odd" ? "odd" : project.several && name === NONE ? "none" : name);
