// Starting from nothing: naming rows of similar images.

import { allCards, grid, isWaiting } from "../cards.js";
import { actions, button, el, empty, heading, on, onward } from "../dom.js";
import { labelsOf } from "../known.js";
import { classNamed, give } from "../labelling.js";
import { question } from "../messages.js";
import { go } from "../router.js";
import { selection } from "../selection.js";
import { ask, inTab } from "../server.js";
import { classMap } from "../store.js";

const rows = () => [...document.querySelectorAll(".group")];
const inputOf = (row) => row.querySelector("input");
const selectedIn = (row) => selection().filter((card) => row.contains(card));

/** Its selected images or, with none, those that wait or have the name that the row was given. */
function targetsOf(row) {
  const isNamed = ({ data }) => row.given && String(labelsOf(data)) === row.given.name;
  return selectedIn(row).length ? selectedIn(row) : allCards(row).filter((card) => isWaiting(card) || isNamed(card));
}

function nameRow(row) {
  const name = classNamed(inputOf(row).value);
  const [cards, before, isWhole] = [targetsOf(row), row.given, !selectedIn(row).length];
  if (!name) return;
  // A corrected typo leaves no class behind. The server keeps it if other images have it.
  const isTypo = isWhole && before?.isNew && before.name !== name;
  const removal = isTypo ? [{ sheet: "classes", key: before.name, old: classMap().get(before.name) ?? null, new: null }] : [];
  if (isWhole) row.given = { name, isNew: !classMap().has(name) };
  give(name, cards.length ? cards : allCards(row), { isTyped: true, corrects: isWhole ? before?.name : undefined, beside: removal });
  inputOf(row).value = "";
  inputOf(row).oninput();
}

function section(cards, place, at) {
  const draft = `draft ${at} ${place}`;
  const input = el("input", { list: "names", placeholder: "Name this group", autocomplete: "off", maxLength: 200,
    value: inTab.get(draft) ?? "", oninput: () => inTab.set(draft, input.value), "aria-label": `Name of group ${place + 1}` });
  const onsubmit = (event) => {
    event.preventDefault();
    const isWhole = !selectedIn(row).length;
    nameRow(row);
    if (isWhole) (row.nextElementSibling.querySelector("input, #onward")).focus();
  };
  const row = el("section", { className: "group" },
    el("form", { onsubmit }, input, el("button", {}, "Label"), el("span", {}, cards[0]?.reason)),
    grid(cards, `Group ${place + 1}`));
  return row;
}

function drawButtons() {
  for (const row of rows()) {
    const count = targetsOf(row).length || allCards(row).length;
    row.querySelector("button").textContent = `Label ${count}${selectedIn(row).length ? " selected" : ""}`;
  }
}
on("selected", drawButtons);
on("changed", drawButtons);

export default {
  startsInField: true,

  load: ({ at, turn = 0 }) => ask("groups", { at, turn: Number(turn) }),

  draw({ grids }, { at, turn = 0 }) {
    if (!grids.length) {
      return [heading("Groups", ""), empty("Every training image has a label."),
        actions(onward("Check the accuracy", () => go("accuracy")))];
    }
    return [
      heading("Name what you see", "Each row holds similar images. Name the rows that show one class, and press Enter. "
        + "In a mixed row, select the images that belong together, press N, and type their class."),
      ...grids.map((cards, place) => section(cards, place, at)),
      actions(onward("Go on to labelling", () => go("label")),
        button("Show other groups", () => go("groups", { turn: Number(turn) + 1 }))),
    ];
  },

  async mayLeave() {
    const typed = rows().filter((row) => inputOf(row).value.trim());
    if (!typed.length) return true;
    const names = typed.map((row) => `“${inputOf(row).value.trim()}”`).join(", ");
    const choice = await question("Some names are not saved", `You typed ${names} without pressing Enter.`,
      "Label those rows", "Discard the names");
    if (choice === "Label those rows") typed.forEach(nameRow);
    return Boolean(choice);
  },
};
