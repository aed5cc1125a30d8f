// What the tables say of one image, and what is guessed about the rest.

import { classMap, valueOf } from "./store.js";

export const NONE = "_none";
export const project = { several: false, hasSpots: false };

/** Each is [label, x, y, width, height], in the picture's pixels. */
export const marksOf = ({ id }) => valueOf("marks", id)?.marks ?? [];

/** Its rows' labels or, if the table has none, its folder's; and those of its marks. */
export function labelsOf(data) {
  const marked = marksOf(data).map(([label]) => label);
  const stated = valueOf("labels", data.id)?.labels ?? [(project.several || !marked.length) && data.own];
  return [...new Set([...stated, ...marked])].filter((name) => name && !(marked.length && name === NONE)).sort();
}

export const classesOf = (data) => labelsOf(data).filter((name) => name !== NONE);

/** With several labels, the classes that nobody has looked for in it. */
export function unknownOf(data) {
  const value = valueOf("labels", data.id);
  const isSeen = value ? value.labels.some(Boolean) : data.own;
  const present = labelsOf(data);
  return [...classMap().keys()].filter((name) => !present.includes(name) && (!isSeen || value?.unknown?.includes(name)));
}

export const isDoubted = (data) => Boolean(data.doubted) && !valueOf("labels", data.id)?.checked
  && labelsOf(data).join(", ") === data.doubted;

export const isFinished = (data) => labelsOf(data).length > 0 && !(project.several && unknownOf(data).length);

/** What was found and still waits for a yes, each as [label, x, y]. */
export function openGuesses(data) {
  if (isDoubted(data)) return data.found;
  if (isFinished(data)) return [];
  return project.several ? data.found.filter(([label]) => unknownOf(data).includes(label)) : data.found;
}
