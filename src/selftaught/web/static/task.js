// The project's task, which all other modules ask rather than which task it is.
//
// The server names the task, and main.js loads tasks/NAME.js. So a new task needs only that file.

/**
 * @typedef {object} Task
 * @property {string[]} views The tabs that it has.
 * @property {object} help Its words: `label`, `groups`, `spotCheck`, `review`, `finish`, `classButton`,
 *   `deletedClass`, and `keys`, a list of [keys, meaning].
 * @property {?string} noneText The button that says that an image has no class, if it may have none.
 * @property {boolean} confirmsCards Whether a card shows enough to finish its image.
 * @property {boolean} drawsBoxes Whether a drag may draw a box.
 * @property {(image, saved) => string[]} unknownClasses The classes that an image's rows leave open.
 * @property {(image, saved) => object[]} guesses The model's guesses that are to be offered.
 * @property {(annotation) => object[]} splitAnswers The contradicting answers in one image's rows.
 * @property {(annotation, isLarge, image) => object|string} accepted The annotation with its guesses
 *   accepted, or else why the image cannot be finished so.
 * @property {(annotation) => string} describe An annotation in a few words.
 * @property {(image, saved) => object[]} reviewChoices The two buttons of a label issue, each
 *   {text, answer} or {text, run}.
 * @property {(name, cards, options) => void} giveClass What a class's key or button does.
 * @property {(card, target) => void} point What a click or a box in the large view does.
 * @property {?object} brush If a drag paints: its `move` and its `end`, each of (card, path, scale).
 * @property {?(card, ring) => void} removeRing What Delete does to a picked ring, if a click picks.
 * @property {(target) => string} pointingHelp The line under the large view.
 * @property {?() => string} activeClass The class that a click marks, if a class is chosen first.
 * @property {?(name) => string} colourOf The colour of that class's rings.
 * @property {(image, annotation, isLarge) => Element[]} shapes What is drawn on the picture.
 * @property {(plan) => Element[]} results What Finish shows once the model is trained.
 */

/** @type {Task} */
export let task;

export function setTask(loaded) {
  task = loaded;
}
