//! Seeded random numbers, which are the same in every release and on every machine.

use std::ops::Range;

use crate::{DataType, Error, Tensor};

/// SplitMix64, by Steele, Lea and Flood. It is not for secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    state: u64,
}

impl Generator {
    /// From a seed, or from another generator's [`Self::state`].
    pub fn new(state: u64) -> Self {
        Self { state }
    }

    /// All that decides the numbers to come.
    pub fn state(&self) -> u64 {
        self.state
    }

    /// The next number, uniform in [0, 1).
    pub fn draw(&mut self) -> f64 {
        (self.next_bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A float32 tensor on the CPU, uniform in `range`. Each element takes one draw.
    pub fn uniform(&mut self, shape: &[usize], range: Range<f32>) -> Result<Tensor, Error> {
        if !(range.start.is_finite() && range.end.is_finite() && range.start < range.end) {
            return Err(Error::out_of_range("the range", "finite and not empty", range));
        }
        let [low, high, last] = [range.start, range.end, range.end.next_down()].map(f64::from);
        let values = std::iter::repeat_with(|| last.min(low + (high - low) * self.draw()));
        Tensor::from_values(DataType::F32, shape, values)
    }

    /// Another generator for each `number`, whose draws have nothing to do with this one's.
    pub(crate) fn branch(mut self, number: u64) -> Self {
        Self::new(Self::new(self.next_bits() ^ number).next_bits())
    }

    fn next_bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The crate `rand` has the same algorithm, to seed its xoshiro generators.
    #[test]
    fn the_bits_are_splitmix64() {
        use rand::SeedableRng;
        use rand::rngs::Xoshiro256PlusPlus;

        let mut generator = Generator::new(1_234_567);
        let words = [(); 4].map(|()| generator.next_bits().to_le_bytes());
        let seeded = Xoshiro256PlusPlus::from_seed(bytemuck::cast(words));
        assert_eq!(seeded, Xoshiro256PlusPlus::seed_from_u64(1_234_567));
    }

    #[test]
    fn rounding_never_reaches_the_end_of_the_range() {
        let narrow = Generator::new(0).uniform(&[99], 1.0..1_f32.next_up()).unwrap();
        assert_eq!(narrow.to_vec::<f32>().unwrap(), [1.0; 99]);
    }
}
