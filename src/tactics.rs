//! The numbers by which TensorRT knows our choices. Engines store them, so they never change meaning.

use dftops_cuda::{Choice, Strategy, Tuning};

use crate::error::Error;

/// 1 is cuFFT. Then come one pass and several passes, for the default tuning and for each preset.
fn all() -> impl Iterator<Item = (i32, Choice)> {
    let tunings = [Tuning::DEFAULT].into_iter().chain(Tuning::PRESETS);
    let ours = tunings.flat_map(|tuning| {
        [Strategy::OnePass, Strategy::MultiPass].map(|strategy| Choice { strategy, tuning })
    });
    (1..).zip([Choice::untuned(Strategy::Cufft)].into_iter().chain(ours))
}

pub fn ids(choices: &[Choice]) -> Vec<i32> {
    all().filter(|(_, choice)| choices.contains(choice)).map(|(id, _)| id).collect()
}

/// 0 leaves the choice to us.
pub fn choice(tactic: i32) -> Result<Option<Choice>, Error> {
    let found = all().find(|&(id, _)| id == tactic).map(|(_, choice)| choice);
    if found.is_some() || tactic == 0 { Ok(found) } else { Err(Error::Tactic(tactic)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_id_keeps_its_strategy_and_its_preset() {
        let meanings: Vec<_> = (1..=9).map(|id| choice(id).unwrap().unwrap()).collect();
        let names: Vec<_> = meanings[..3].iter().map(Choice::to_string).collect();
        assert_eq!(names, ["cufft", "one-pass", "multi-pass"]);
        for (pair, tuning) in meanings[3..].chunks(2).zip(Tuning::PRESETS) {
            assert_eq!(pair, [meanings[1], meanings[2]].map(|it| Choice { tuning, ..it }));
        }
    }
}
