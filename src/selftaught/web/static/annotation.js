// The one model of an image's state. Everything on the page is drawn from it, and saved from it.
//
// An *image* is what the server sent for a card. Its *annotation* is:
//
//     classes   the classes that it has
//     unknown   those that nobody has looked for. All the others are absent
//     marks     the user's clicks and boxes, each {label, shape}. A shape is [x, y, width, height],
//               and then the text of its outline or stroke, if it has one
//     guesses   the model's guesses that are neither accepted nor rejected, each {label, shape}.
//               The shape is null for a guess about the whole image
//     status    open, draft, finished, doubted (a label issue) or disputed (after a Git merge)
//
// An edit is saved whole as a *draft*, with the guesses that are left, in a table that nothing
// learns from. Only finishing writes data/labels.csv and data/marks.csv.

import { classMap, valueOf } from "./store.js";
import { task } from "./task.js";

export const NONE = "_none"; // the label of a finished image that has no class
export const EMPTY = { classes: [], unknown: [], marks: [], guesses: [] };

export const unique = (names) => [...new Set(names)].sort();
export const labelsIn = (rings) => unique(rings.map(({ label }) => label));
export const isSameRing = (one, other) => one.label === other.label && String(one.shape) === String(other.shape);
const toMark = ([label, ...shape]) => ({ label, shape });
const toRow = ({ label, shape }) => [label, ...shape];
const isClass = (name) => name !== "" && name !== NONE;

/** Returns the annotation that the tables hold for an image, whatever its draft says. */
export function savedAnnotation(image) {
  const row = valueOf("labels", image.id);
  const marks = (valueOf("marks", image.id)?.marks ?? []).map(toMark);
  // A row overrides the image's folder. So does a mark, where an image has just one class.
  const labels = row?.labels ?? (marks.length && !task.noneText ? [] : [image.own]);
  const classes = unique([...labels, ...labelsIn(marks)].filter(isClass));
  const isAnswered = labels.some(Boolean);
  const notLookedFor = [...classMap().keys()].filter((name) => !isAnswered || row?.unknown?.includes(name));
  const unknown = task.unknownClasses(image, { classes, marks, unknown: notLookedFor });
  const isFinished = (isAnswered || marks.length > 0) && !unknown.length;
  return { classes, unknown, marks, guesses: [], isAnswered, status: isFinished ? "finished" : "open" };
}

/** Returns each person's annotation, if a merge has left an image more than one. */
export function disputedAnswers(image) {
  const saved = savedAnnotation(image);
  const [byLabels, byMarks] = ["labels", "marks"].map((sheet) => valueOf(sheet, image.id)?.answers);
  if (!byLabels && !byMarks) return task.splitAnswers(saved);
  const agreed = valueOf("labels", image.id)?.labels ?? [];
  const count = Math.max(byLabels?.length ?? 0, byMarks?.length ?? 0);
  return Array.from({ length: count }, (_, side) => {
    const labels = byLabels?.[side] ?? agreed;
    const marks = byMarks?.[side]?.map(toMark) ?? saved.marks.filter(({ label }) => labels.includes(label));
    const classes = unique([...labels, ...labelsIn(marks)].filter(isClass));
    const isWithdrawn = !labels.some(Boolean) && !marks.length;
    return { classes, marks, guesses: [], unknown: saved.unknown, isWithdrawn };
  });
}

/** What all answers share counts as given. The rest is offered like guesses, with its answer's number. */
function disputed(answers, saved) {
  const isShared = (mark) => answers.every(({ marks }) => marks.some((each) => isSameRing(each, mark)));
  const classes = saved.classes.filter((name) => answers.every((answer) => answer.classes.includes(name)));
  const guesses = answers.flatMap(({ marks, classes: own }, index) => [
    ...marks.filter((mark) => !isShared(mark)).map((mark) => ({ ...mark, answer: index + 1 })),
    ...own.filter((name) => !classes.includes(name) && !labelsIn(marks).includes(name)).map((label) => ({ label, shape: null }))]);
  return { ...saved, classes, marks: answers[0].marks.filter(isShared), guesses, status: "disputed" };
}

/** A draft's items are [label, kind, ...shape]. `offered` are the classes that there were at its last edit. */
function fromDraft(items, saved) {
  const ofKind = (wanted) => items.filter(([, kind]) => kind === wanted)
    .map(([label, , ...shape]) => ({ label, shape: shape.length ? shape : null }));
  const [marks, offered] = [ofKind("mark"), labelsIn(ofKind("offered"))];
  const classes = labelsIn([...ofKind("class"), ...marks]);
  return { ...saved, classes, marks, guesses: ofKind("guess"), offered, status: "draft" };
}

/** Returns the annotation that the page shows for an image. */
export function annotationOf(image) {
  const saved = savedAnnotation(image);
  const draft = valueOf("drafts", image.id);
  if (draft) return fromDraft(draft.marks, saved);
  const answers = disputedAnswers(image);
  if (answers.length > 1) return disputed(answers, saved);
  if (isDoubted(image, saved)) return { ...saved, status: "doubted" };
  return saved.status === "finished" ? saved : { ...saved, guesses: task.guesses(image, saved) };
}

function isDoubted(image, saved) {
  return Boolean(image.doubted) && (saved.isAnswered || saved.marks.length > 0)
    && !valueOf("labels", image.id)?.checked && String(saved.classes) === String(unique(image.doubted));
}

/** Returns the model's findings as guesses. A click's shape has no size. */
export const foundIn = (image) => image.found.map(([label, x, y]) => ({ label, shape: x === null ? null : [x, y, 0, 0] }));

/** Returns all that is drawn on the picture and can be picked, each as {label, shape, isGuess}. */
export const ringsOf = ({ marks, guesses }) => [
  ...marks, ...guesses.filter(({ shape }) => shape).map((guess) => ({ ...guess, isGuess: true }))];

/** Returns the annotation less one ring. A class goes with its last mark. */
export function withoutRing(annotation, ring) {
  const field = ring.isGuess ? "guesses" : "marks";
  const index = annotation[field].findIndex((each) => isSameRing(each, ring));
  const left = { ...annotation, [field]: annotation[field].filter((_, each) => each !== index) };
  const isLast = !ring.isGuess && !labelsIn(left.marks).includes(ring.label);
  return { ...left, classes: left.classes.filter((name) => !isLast || name !== ring.label) };
}

/** Returns the annotation with one more mark. Guesses about other places stay. */
export function withMark(annotation, label, shape) {
  const isNew = !annotation.marks.some((mark) => isSameRing(mark, { label, shape }));
  return {
    ...annotation,
    classes: unique([...annotation.classes, label]),
    marks: isNew ? [...annotation.marks, { label, shape }] : annotation.marks,
    guesses: annotation.guesses.filter((guess) => guess.shape || guess.label !== label),
  };
}

/** Returns the annotation with every guess accepted. Their rings become marks only `withRings`. */
export function withGuessesAccepted(annotation, withRings) {
  const rings = annotation.guesses.filter(({ shape }) => withRings && shape);
  const classes = unique([...annotation.classes, ...labelsIn(annotation.guesses)]);
  return { ...annotation, classes, marks: [...annotation.marks, ...rings], guesses: [], unknown: [] };
}

// The changes to the tables. Each names the value that it replaces.

function change(sheet, image, value) {
  const old = valueOf(sheet, image.id);
  return old || value ? [{ sheet, key: image.id, old, new: value && { file: image.file, ...value } }] : [];
}

/** Returns the changes that store an annotation as a draft. `newClass` is being made along with it. */
export function draftChanges(image, { classes, marks, guesses }, newClass) {
  const offered = unique([...classMap().keys(), ...(newClass ? [newClass] : [])]);
  return change("drafts", image, { marks: [
    ["", "begun"], // a draft in which everything was rejected is still one
    ...offered.map((name) => [name, "offered"]),
    ...classes.map((name) => [name, "class"]),
    ...marks.map(({ label, shape }) => [label, "mark", ...shape]),
    ...guesses.map(({ label, shape }) => [label, "guess", ...(shape ?? [])])] });
}

export const discardChanges = (image) => change("drafts", image, null);

/** Returns the changes that replace an image's marks, without finishing it. */
export const markChanges = (image, marks) => change("marks", image, marks.length ? { marks: marks.map(toRow) } : null);

function rowChanges(image, labels, unknown, marks, checked) {
  const set = valueOf("labels", image.id)?.set ?? image.set;
  return [
    ...change("labels", image, { labels, unknown, set, checked }),
    ...markChanges(image, marks),
    ...discardChanges(image)];
}

/** Returns the changes that take an image's label, marks and draft away. */
export const withdrawChanges = (image) => rowChanges(image, [""], [], [], false);

/** Returns the changes that make an annotation the image's answer. */
export function finishChanges(image, { classes, marks, unknown }) {
  if (!classes.length && !task.noneText) return withdrawChanges(image);
  // Only the same answer twice is checked. A correction may be a slip, and can be doubted in its turn.
  const saved = savedAnnotation(image);
  const isSame = String([classes, marks.map(toRow).sort()]) === String([saved.classes, saved.marks.map(toRow).sort()]);
  const checked = isSame && (isDoubted(image, saved) || Boolean(valueOf("labels", image.id)?.checked));
  return rowChanges(image, classes.length ? classes : [NONE], unknown, marks, checked);
}
