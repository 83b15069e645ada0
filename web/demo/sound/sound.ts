/** Where the page's sound comes from, and how it leaves. */

/** The browser resamples every file to this rate. */
export const SAMPLE_RATE = 44_100;
export const WHISTLE_HZ = 3500;

/** Its channels, which are of one length. */
export type Sound = readonly [Float32Array, ...Float32Array[]];

/** A plucked tune over a bass, spoilt by a whistle. */
export function sampleSound(): Sound {
  const beatSeconds = 0.3;
  // In semitones above middle C.
  const tune = [0, 4, 7, 12, 9, 12, 7, 4, 5, 9, 12, 14, 11, 7, 14, 11, 12];
  const bass = [-12, -15, -19, -17, -12];
  const samples = Float32Array.from(
    { length: 6 * SAMPLE_RATE },
    (_, index) => 0.06 * Math.sin((2 * Math.PI * WHISTLE_HZ * index) / SAMPLE_RATE),
  );
  for (const [beat, note] of tune.entries()) pluck(samples, 0.1 + beat * beatSeconds, note, 0.25);
  for (const [bar, note] of bass.entries()) pluck(samples, 0.1 + 4 * bar * beatSeconds, note, 0.6);
  return [samples];
}

/** Adds a note whose higher harmonics fade sooner, as a string's do. */
function pluck(
  samples: Float32Array,
  startSeconds: number,
  note: number,
  fadeSeconds: number,
): void {
  const hertz = 261.63 * 2 ** (note / 12);
  const rest = samples.subarray(Math.round(startSeconds * SAMPLE_RATE));
  for (let harmonic = 1; harmonic <= 4; harmonic++) {
    const fade = fadeSeconds / Math.sqrt(harmonic);
    const length = Math.min(rest.length, 8 * fade * SAMPLE_RATE);
    for (let index = 0; index < length; index++) {
      const time = index / SAMPLE_RATE;
      const level = (0.25 / harmonic ** 1.5) * Math.tanh(time / 0.008) * Math.exp(-time / fade);
      rest[index] = (rest[index] ?? 0) + level * Math.sin(2 * Math.PI * harmonic * hertz * time);
    }
  }
}

export async function readSound(file: Blob): Promise<Sound> {
  const decoder = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const decoded = await decoder.decodeAudioData(await file.arrayBuffer());
  const others = Array.from({ length: decoded.numberOfChannels - 1 }, (_, index) =>
    decoded.getChannelData(index + 1),
  );
  return [decoded.getChannelData(0), ...others];
}

/** A WAV file of float32 samples. */
export function wavOf(sound: Sound): Blob {
  const samples = new Float32Array(sound.length * sound[0].length);
  for (const [channel, values] of sound.entries()) {
    values.forEach((value, index) => (samples[index * sound.length + channel] = value));
  }
  const [floatFormat, frameBytes] = [3, 4 * sound.length];
  const format = [
    Uint16Array.of(floatFormat, sound.length),
    Uint32Array.of(SAMPLE_RATE, SAMPLE_RATE * frameBytes),
    Uint16Array.of(frameBytes, 32),
  ];
  const chunk = (name: string, parts: BlobPart[]): Blob => {
    const body = new Blob(parts);
    return new Blob([name, Uint32Array.of(body.size), body], { type: "audio/wav" });
  };
  return chunk("RIFF", ["WAVE", chunk("fmt ", format), chunk("data", [samples])]);
}
