// The changes to the tables that each action on an image makes. Its marks keep in step with its labels.

import { classesOf, isDoubted, labelsOf, marksOf, NONE, openGuesses, project, ringsOf, unknownOf } from "./known.js";
import { classMap, valueOf } from "./store.js";

export function relabelled(data, names, unknown = project.several ? unknownOf(data) : []) {
  const old = valueOf("labels", data.id);
  const labels = names.length ? [...new Set(names)].sort() : [NONE];
  // Only the same answer twice is checked. A correction may be a slip, and can be doubted in its turn.
  const checked = String(labels) === String(labelsOf(data)) && Boolean(isDoubted(data) || old?.checked);
  return { sheet: "labels", key: data.id, old, new: { file: data.file, set: data.set, ...old, labels, unknown, checked } };
}

function remarked(data, marks) {
  if (JSON.stringify(marks) === JSON.stringify(marksOf(data))) return [];
  return [{ sheet: "marks", key: data.id, old: valueOf("marks", data.id), new: marks.length ? { file: data.file, marks } : null }];
}

/** With one label an image. Its marks take the new class. */
export const labelled = (data, name) =>
  [relabelled(data, [name]), ...remarked(data, marksOf(data).map(([, ...box]) => [name, ...box]))];

export function switched(data, name, isOn, corrected = name) {
  const others = (names) => names.filter((each) => each !== name && each !== corrected);
  return [relabelled(data, [...others(classesOf(data)), ...(isOn ? [name] : [])], others(unknownOf(data))),
    ...remarked(data, marksOf(data).filter(([label]) => (label === name ? isOn : label !== corrected)))];
}

/** Takes a `ring` away, adds a `mark`, or both. A class goes with its last ring. */
export function reringed(data, ring, mark) {
  const rings = ringsOf(data);
  const place = rings.findIndex((each) => JSON.stringify(each) === JSON.stringify(ring));
  const left = rings.filter((_, each) => each !== place);
  const marks = [...left.filter(({ isGuess }) => !isGuess).map(({ label, box }) => [label, ...box]), ...(mark ? [mark] : [])];
  const gone = place >= 0 && !left.some(({ label }) => label === ring.label) && ring.label;
  if (!mark && (!gone || (ring.isGuess && !project.several))) return remarked(data, marks);
  const others = (names) => names.filter((name) => name !== gone && name !== mark?.[0]);
  const row = project.several
    ? relabelled(data, [...others(classesOf(data)), ...(mark ? [mark[0]] : [])], others(unknownOf(data)))
    : relabelled(data, [mark?.[0] ?? ""]);
  return [row, ...remarked(data, marks)];
}

const classesIn = (marks) => marks.map(([label]) => label);

/** In counting: these are all the things that it shows. */
export const finished = (data, marks) => [relabelled(data, classesIn(marks), []), ...remarked(data, marks)];

/** These are some. Its row speaks only of the classes that were finished before. */
export function begun(data, marks) {
  const open = unknownOf(data);
  const row = open.length === classMap().size ? relabelled(data, [""], [])
    : relabelled(data, classesIn(marks).filter((name) => !open.includes(name)), open);
  return [row, ...remarked(data, marks)];
}

export const withdrawn = (data) => [relabelled(data, [""], []), ...remarked(data, [])];
export const emptied = (data) => [relabelled(data, [], []), ...remarked(data, [])];

/** A guessed place becomes a mark only if it was seen large. Classes outside `lookedFor` stay unknown. */
export function confirmed(data, { withPlaces = false, lookedFor } = {}) {
  const guesses = openGuesses(data).filter(([label]) => !project.several || label !== NONE);
  const names = [...(isDoubted(data) ? [] : classesOf(data)), ...guesses.map(([label]) => label)];
  const places = guesses.filter(([, x]) => withPlaces && x !== null).map((guess) => [...guess, 0, 0]);
  if (!project.several && !places.length) return labelled(data, names[0]);
  const unknown = project.several && lookedFor ? unknownOf(data).filter((name) => ![...lookedFor, ...names].includes(name)) : [];
  return [relabelled(data, names, unknown),
    ...remarked(data, [...marksOf(data).filter(([label]) => names.includes(label)), ...places])];
}
