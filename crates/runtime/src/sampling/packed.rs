//! Sampling as packed functions. Tokens and counts are lists, or tensors of integers.

use super::{
    concat_embeddings, presence_and_frequency_penalty, repetition_penalty, softmax,
    top_p_from_logits, top_p_from_probabilities,
};
use crate::{Device, Error, Function, Value};

pub(crate) fn builtins() -> Vec<(String, Function)> {
    fn packed<const N: usize>(
        name: &str,
        body: fn(&[Value; N]) -> Result<Value, Error>,
    ) -> (String, Function) {
        let function = Function::new_async(move |given| on_host(body, given));
        (format!("dftops.sampling.{name}"), function)
    }
    vec![
        packed("concat_embeddings", |[embeddings]| {
            let embeddings = embeddings.as_array()?.iter().map(Value::as_tensor);
            concat_embeddings(&embeddings.collect::<Result<Vec<_>, _>>()?).map(Value::from)
        }),
        packed("softmax", |[logits, temperature]| {
            softmax(logits.as_tensor()?, temperature.as_float()?).map(Value::from)
        }),
        packed("top_p_from_logits", |[logits, temperature, top_p, draw]| {
            let (logits, temperature) = (logits.as_tensor()?, temperature.as_float()?);
            top_p_from_logits(logits, temperature, top_p.as_float()?, draw.as_float()?).map(token)
        }),
        packed("top_p_from_probabilities", |[scores, top_p, draw]| {
            top_p_from_probabilities(scores.as_tensor()?, top_p.as_float()?, draw.as_float()?)
                .map(token)
        }),
        packed("repetition_penalty", |[logits, tokens, penalty]| {
            repetition_penalty(logits.as_tensor()?, &naturals(tokens)?, penalty.as_float()?)
                .map(Value::from)
        }),
        packed(
            "presence_and_frequency_penalty",
            |[logits, tokens, counts, presence, frequency]| {
                let (tokens, counts) = (naturals(tokens)?, naturals(counts)?);
                let (presence, frequency) = (presence.as_float()?, frequency.as_float()?);
                presence_and_frequency_penalty(
                    logits.as_tensor()?,
                    &tokens,
                    &counts,
                    presence,
                    frequency,
                )
                .map(Value::from)
            },
        ),
    ]
}

/// Fetches the tensors first, as a browser has to await that. One that results goes back.
async fn on_host<const N: usize>(
    body: fn(&[Value; N]) -> Result<Value, Error>,
    given: Vec<Value>,
) -> Result<Value, Error> {
    let miscount = |given: Vec<_>| Error::out_of_range("the argument count", N, given.len());
    let mut given: [Value; N] = given.try_into().map_err(miscount)?;
    let home = given[0].as_tensor().ok().map(|scores| scores.device().clone());
    for value in &mut given {
        if let Value::Tensor(tensor) = value {
            *tensor = tensor.to_async(&Device::host()).await?;
        }
    }
    match (body(&given)?, home) {
        (Value::Tensor(scores), Some(home)) => scores.to(&home).map(Value::from),
        (result, _) => Ok(result),
    }
}

fn token(token: usize) -> Value {
    Value::Int(token as i64)
}

fn naturals(value: &Value) -> Result<Vec<usize>, Error> {
    let numbers = match value {
        Value::Tensor(tensor) if !tensor.dtype().is_float() => {
            tensor.values()?.map(|number| number as i64).collect()
        }
        list => list.as_ints()?,
    };
    let negative = |number| Error::out_of_range("a token or count", "0 or more", number);
    numbers.into_iter().map(|number| number.try_into().map_err(|_| negative(number))).collect()
}
