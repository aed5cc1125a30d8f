// The changes to the tables that each action on an image makes. Its marks keep in step with its labels.

import { classesOf, isDoubted, marksOf, NONE, openGuesses, project, unknownOf } from "./known.js";
import { valueOf } from "./store.js";

export function relabelled(data, names, unknown = project.several ? unknownOf(data) : []) {
  const old = valueOf("labels", data.id);
  const checked = Boolean(data.doubted); // in Review, any answer is a second look
  const labels = names.length ? [...new Set(names)].sort() : [NONE];
  return { sheet: "labels", key: data.id, old, new: { file: data.file, set: data.set, ...old, labels, unknown, checked } };
}

function remarked(data, marks) {
  if (JSON.stringify(marks) === JSON.stringify(marksOf(data))) return [];
  return [{ sheet: "marks", key: data.id, old: valueOf("marks", data.id), new: marks.length ? { file: data.file, marks } : null }];
}

/** With one label an image. Its marks take the new class. */
export const labelled = (data, name) =>
  [relabelled(data, [name]), ...remarked(data, marksOf(data).map(([, ...box]) => [name, ...box]))];

export function switched(data, name, isOn, marks = marksOf(data), corrected = name) {
  const others = (names) => names.filter((each) => each !== name && each !== corrected);
  return [relabelled(data, [...others(classesOf(data)), ...(isOn ? [name] : [])], others(unknownOf(data))),
    ...remarked(data, marks.filter(([label]) => (label === name ? isOn : label !== corrected)))];
}

export function marked(data, mark, replaced) {
  const marks = [...marksOf(data).filter((each) => String(each) !== String(replaced)), mark];
  return project.several ? switched(data, mark[0], true, marks) : [relabelled(data, [mark[0]]), ...remarked(data, marks)];
}

export const unmarked = (data, mark) => remarked(data, marksOf(data).filter((each) => String(each) !== String(mark)));

export const withdrawn = (data) => [relabelled(data, [""], []), ...remarked(data, [])];

/** A guessed place becomes a mark only if it was seen large. */
export function confirmed(data, withPlaces) {
  const guesses = openGuesses(data).filter(([label]) => !project.several || label !== NONE);
  const names = [...(isDoubted(data) ? [] : classesOf(data)), ...guesses.map(([label]) => label)];
  const places = guesses.filter(([, x]) => withPlaces && x !== null).map((guess) => [...guess, 0, 0]);
  if (!project.several && !places.length) return labelled(data, names[0]);
  return [relabelled(data, names, []), ...remarked(data, [...marksOf(data).filter(([label]) => names.includes(label)), ...places])];
}
