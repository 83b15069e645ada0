/** The two players, of the original and of the result, and the line that follows them. */

import { element, percent } from "../elements.js";
import { wavOf, type Sound } from "./sound.js";

const original = element("original", HTMLAudioElement);
const result = element("result", HTMLAudioElement);
const playhead = element("playhead", HTMLElement);

/** Stops both players. */
export function setOriginal(sound: Sound): void {
  load(original, sound);
  result.pause();
  result.currentTime = 0;
  playhead.hidden = true;
}

/** If the old result is playing, the new one goes on from the same moment. */
export function setResult(sound: Sound, fileName: string): void {
  const { currentTime, paused, ended } = result;
  load(result, sound);
  result.currentTime = ended ? 0 : currentTime;
  // The next result may interrupt this, and the player itself shows any other failure.
  if (!paused) result.play().catch(() => undefined);
  const link = { href: result.src, download: fileName, hidden: false };
  Object.assign(element("save", HTMLAnchorElement), link);
}

function load(player: HTMLAudioElement, sound: Sound): void {
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(wavOf(sound));
}

function follow(player: HTMLAudioElement): void {
  playhead.hidden = original.paused && result.paused;
  if (player.paused) return;
  playhead.style.left = percent(player.currentTime / player.duration);
  requestAnimationFrame(() => {
    follow(player);
  });
}

for (const [player, other] of [
  [original, result],
  [result, original],
] as const) {
  player.addEventListener("play", () => {
    // To compare the two, one takes over where the other is.
    if (!other.paused) player.currentTime = other.currentTime;
    other.pause();
    follow(player);
  });
}
