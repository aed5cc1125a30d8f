// The Groups tab, for starting from nothing: naming clusters of similar images, a row at a time.

import { allCards, grid } from "../cards.js";
import { actions, button, el, empty, heading, onward } from "../dom.js";
import { focusField } from "../field.js";
import { go } from "../router.js";
import { selectOnly } from "../selection.js";
import { ask } from "../server.js";
import { task } from "../task.js";

function section(images, index) {
  const selectRow = () => {
    selectOnly(allCards(row));
    focusField();
  };
  const row = el("section", { className: "group" },
    actions(button("Select this row", selectRow), el("span", { className: "faint" }, images[0]?.reason)),
    grid(images, `Group ${index + 1}`));
  return row;
}

export default {
  load: ({ at, turn = 0 }) => ask("groups", { at, turn: Number(turn) }),

  draw({ grids }, { turn = 0 }) {
    if (!grids.length) {
      return [heading("Groups", ""), empty("Every training image has a label."),
        actions(onward("Check the accuracy", () => go("accuracy")))];
    }
    return [heading("Name what you see", task.help.groups), ...grids.map(section),
      actions(onward("Go on to labelling", () => go("label")), button("Show other groups", () => go("groups", { turn: Number(turn) + 1 })))];
  },
};
