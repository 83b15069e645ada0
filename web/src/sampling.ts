/**
 * Choosing a language model's next token. Scores are floats, with the vocabulary as their last
 * axis. A draw is uniform in [0, 1), as from `Generator.draw`.
 */

import { Device } from "./device.js";
import type { Argument } from "./function.js";
import { call } from "./registry.js";
import { Tensor } from "./tensor.js";

/** The softmax of `logits / temperature`. It alone takes more than one row. */
export function softmax(logits: Tensor, temperature = 1): Promise<Tensor> {
  return onCpu("softmax", logits, temperature);
}

/** One of the likeliest tokens whose probabilities add up to `topP`. */
export function topPFromLogits(
  logits: Tensor,
  temperature: number,
  topP: number,
  draw: number,
): Promise<number> {
  return onCpu("top_p_from_logits", logits, temperature, topP, draw);
}

/** As `topPFromLogits`. The probabilities count as shares of their sum. */
export function topPFromProbabilities(
  probabilities: Tensor,
  topP: number,
  draw: number,
): Promise<number> {
  return onCpu("top_p_from_probabilities", probabilities, topP, draw);
}

/** For each entry of `tokens`, divides a positive logit by `penalty`, and multiplies another. */
export function repetitionPenalty(
  logits: Tensor,
  tokens: readonly number[],
  penalty: number,
): Promise<Tensor> {
  return onCpu("repetition_penalty", logits, tokens, penalty);
}

/** Takes `presence + count * frequency` off the logit of each of `tokens`. */
export function presenceAndFrequencyPenalty(
  logits: Tensor,
  tokens: readonly number[],
  counts: readonly number[],
  presence: number,
  frequency: number,
): Promise<Tensor> {
  return onCpu("presence_and_frequency_penalty", logits, tokens, counts, presence, frequency);
}

/** Joins embeddings of shape `[tokens, width]` into those of one sequence. */
export function concatEmbeddings(embeddings: readonly Tensor[]): Tensor {
  return call("dftops.sampling.concat_embeddings", embeddings) as Tensor;
}

/** A tensor that results goes back to the scores' device. */
async function onCpu<T>(name: string, scores: Tensor, ...rest: Argument[]): Promise<T> {
  const { device } = scores;
  using onHost = await scores.to(Device.cpu());
  const result = call(`dftops.sampling.${name}`, onHost, ...rest);
  if (!(result instanceof Tensor)) return result as T;
  using made = result;
  return (await made.to(device)) as T;
}
