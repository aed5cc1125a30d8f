// The page starts here.

import "./controls.js";
import { address, show, views } from "./router.js";
import { flush } from "./store.js";
import { refresh, summary } from "./summary.js";
import accuracy from "./views/accuracy.js";
import browse from "./views/browse.js";
import finish from "./views/finish.js";
import groups from "./views/groups.js";
import label from "./views/label.js";
import oddest from "./views/oddest.js";
import review from "./views/review.js";

Object.entries({ oddest, groups, label, browse, review, accuracy, finish }).forEach((view) => views.set(...view));

await flush();
await refresh();
if (!address().name) history.replaceState(null, "", `#${summary.start}`);
show();
