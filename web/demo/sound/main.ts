/** The page that paints a noise out of a sound. */

import { element, percent } from "../elements.js";
import { start, type Subject } from "../page.js";
import { BIN_DEPTHS, erased, frameCount } from "./eraser.js";
import { setOriginal, setResult } from "./players.js";
import { readSound, SAMPLE_RATE, sampleSound, WHISTLE_HZ, type Sound } from "./sound.js";
import { depthOf, Spectrogram } from "./spectrogram.js";

function subjectOf(sound: Sound, name: string): Subject {
  let isShown = false;
  return {
    description: `${name}, ${(sound[0].length / SAMPLE_RATE).toFixed(1)} s`,
    async render(device, mask, onProgress) {
      const spectrogram = isShown ? undefined : new Spectrogram(frameCount(sound), BIN_DEPTHS);
      const result = await erased(sound, mask, device, onProgress, spectrogram);
      if (spectrogram) {
        spectrogram.draw(element("spectrogram", HTMLCanvasElement));
        setOriginal(sound);
        isShown = true;
      }
      setResult(result, `${name.replace(/\.\w+$/, "")} (filtered).wav`);
    },
  };
}

for (const hertz of [200, 1000, 2000, 5000, 10_000]) {
  const label = document.createElement("span");
  label.textContent = hertz < 1000 ? `${String(hertz)} Hz` : `${String(hertz / 1000)} kHz`;
  label.style.top = percent(depthOf(hertz));
  element("scale", HTMLElement).append(label);
}
element("guide", HTMLElement).style.top = percent(depthOf(WHISTLE_HZ));

await start({
  noun: "a sound",
  followsBrush: false,
  sample: () => subjectOf(sampleSound(), "The sample"),
  open: async (file) => subjectOf(await readSound(file), file.name),
});
