// The Browse tab: images by file name, class or guess, the drafts, or an image's nearest neighbours.

import { grid } from "../cards.js";
import { actions, button, counted, el, empty, heading } from "../dom.js";
import { go } from "../router.js";
import { ask, imageUrl } from "../server.js";
import { classMap } from "../store.js";

export default {
  load: ({ by = "name", value = "", start = 0, ...rest }) => ask("browse", { ...rest, by, value, start: Number(start) }),

  draw({ grids: [cards], start, total, size, held }, options) {
    const { by = "name", value = "" } = options;
    const menu = (kind, text) => el("select",
      { "aria-label": text, onchange: ({ target }) => go("browse", target.value ? { by: kind, value: target.value } : {}) },
      el("option", { value: "" }, text),
      [...classMap().keys()].map((name) => el("option", { value: name, selected: by === kind && name === value }, name)));
    const search = el("input", { type: "search", placeholder: "File name", "aria-label": "File name", value: by === "name" ? value : "" });
    const onsubmit = (event) => (event.preventDefault(), go("browse", { value: search.value }));
    const turn = (text, to) => button(text, () => go("browse", { ...options, start: to }));
    const titles = { like: value.includes(" ") ? "More like this spot" : "More like this", class: `Labeled “${value}”`, guess: `Guessed to be “${value}”`, draft: "Drafts to finish", name: "Browse" };
    const range = total > size ? `${(start + 1).toLocaleString("en")} to ${(start + cards.length).toLocaleString("en")} of ` : "";
    const order = by === "like" ? ", the most similar first" : "";
    return [
      el("div", { className: "beside" },
        by === "like" && el("img", { src: imageUrl(value.split(" ")[0]), alt: "The image that these resemble" }),
        heading(titles[by], `${range}${counted(total, "image")}${order}.`)),
      el("form", { className: "actions", onsubmit }, search, menu("class", "By class"), menu("guess", "By guess")),
      cards.length ? grid(cards, "Images") : empty(["class", "guess"].includes(by) && !classMap().has(value) ? `There is no class “${value}” any more.` : "No image matches."),
      held > 0 && el("p", { className: "faint" }, `Not shown: ${counted(held, "test image")}. Label those in the `,
        el("a", { href: "#accuracy" }, "spot check"), ", which draws them at random."),
      actions(start > 0 && turn("Previous", Math.max(0, start - size)), start + size < total && turn("Next", start + size)),
    ];
  },
};
