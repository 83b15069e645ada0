// With DFTOPS_SCREENSHOT=FILE, this also takes the picture of docs/browser.md.

import "./demo/page.js";
import "./demo/picture.js";
import "./demo/sound.js";
import "./demo/touch.js";
