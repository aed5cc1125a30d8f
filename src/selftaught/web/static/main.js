// The page starts here.
//
// server.js and store.js talk to the server. annotation.js is the model of an image's state, which
// cards.js and viewer.js draw and commands.js changes. controls.js, field.js and gestures.js take the
// user's input. views/ has a module for each tab, and tasks/ one for each task.

import "./controls.js";
import { on } from "./dom.js";
import "./gestures.js";
import { address, show, views } from "./router.js";
import { flush } from "./store.js";
import { refresh, summary, whenConnected } from "./summary.js";
import { setTask } from "./task.js";
import accuracy from "./views/accuracy.js";
import browse from "./views/browse.js";
import finish from "./views/finish.js";
import groups from "./views/groups.js";
import label from "./views/label.js";
import oddest from "./views/oddest.js";
import review from "./views/review.js";

Object.entries({ oddest, groups, label, browse, review, accuracy, finish }).forEach((view) => views.set(...view));

await flush();
refresh();
await whenConnected;
// A module that failed to load cannot be asked for again, so the page starts anew when the server is back.
const reloadLater = () => new Promise(() => on("summary", () => location.reload()));
setTask((await import(`./tasks/${summary.task}.js`).catch((error) => (error instanceof TypeError ? reloadLater() : Promise.reject(error)))).default);
await refresh();
if (!address().name) history.replaceState(null, "", `#${summary.disputes ? "review" : summary.start}`);
show();
