//! Splits a length into the factors that stages and passes take.

/// The largest prime whose butterfly one thread holds in registers.
const MAX_BUTTERFLY_PRIME: usize = 19;
/// The largest butterfly that a thread holds together with its mirror image.
pub(super) const MAX_MIRRORED_RADIX: usize = 16;
/// The largest butterfly at which a filter turns round, keeping its twiddles for the way back.
pub(super) const MAX_TURNING_RADIX: usize = 10;
/// The largest prime that is summed directly. Its cost grows with the prime.
pub(crate) const MAX_PRIME: usize = 127;

/// In ascending order, or `None` if one is above [`MAX_PRIME`].
pub(super) fn prime_factors(mut len: usize) -> Option<Vec<usize>> {
    let mut factors = Vec::new();
    for prime in 2..=MAX_PRIME {
        while len > 1 && len.is_multiple_of(prime) {
            factors.push(prime);
            len /= prime;
        }
    }
    (len == 1).then_some(factors)
}

pub(super) fn is_large_prime(len: usize) -> bool {
    len > MAX_BUTTERFLY_PRIME && prime_factors(len).is_some_and(|factors| factors.len() == 1)
}

/// The digits of an axis, in the order of their stages. Large primes go first, where they need no
/// twiddles. The smallest goes last. With a `last_limit`, that stage holds more, and counts double.
pub(super) fn digits(len: usize, limit: usize, last_limit: Option<usize>) -> Vec<usize> {
    let mut digits = prime_factors(len).unwrap_or_default();
    digits.retain(|&prime| is_large_prime(prime));
    let rest = len / digits.iter().product::<usize>();
    let lasts = (2..=last_limit.unwrap_or(0).min(limit)).rev();
    let last = lasts.filter(|&last| rest.is_multiple_of(last)).min_by_key(|&last| {
        let earlier = balanced(rest / last, limit);
        (if rest == last { 0 } else { earlier.len() }, earlier[earlier.len() - 1].max(2 * last))
    });
    digits.extend(balanced(rest / last.unwrap_or(1), limit).into_iter().rev().chain(last));
    digits.retain(|&digit| digit > 1);
    if digits.is_empty() { vec![1] } else { digits }
}

/// The fewest factors of `len` that are each at most `limit` or prime, as equal as they can be,
/// in ascending order. 1 has itself.
pub(super) fn balanced(len: usize, limit: usize) -> Vec<usize> {
    let primes = prime_factors(len).unwrap_or_default();
    let large: Vec<_> = primes.into_iter().filter(|&prime| prime > limit).collect();
    let rest = len / large.iter().product::<usize>();
    let small = (0..usize::BITS).find_map(|count| split(rest, count, limit));
    let mut factors = [small.unwrap_or_default(), large].concat();
    if factors.is_empty() {
        factors.push(1);
    }
    factors
}

/// `count` ascending factors of `len`, with the largest as small as it can be, and at most `max`.
fn split(len: usize, count: u32, max: usize) -> Option<Vec<usize>> {
    if count == 0 || max.checked_pow(count).is_some_and(|reach| reach < len) {
        return (len == 1).then(Vec::new);
    }
    (2..=max).filter(|&factor| len.is_multiple_of(factor)).find_map(|largest| {
        let mut factors = split(len / largest, count - 1, largest)?;
        factors.push(largest);
        Some(factors)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_are_few_and_even() {
        assert_eq!(balanced(1, 20), [1]);
        assert_eq!(balanced(14, 20), [14]);
        assert_eq!(balanced(64, 20), [8, 8]);
        assert_eq!(balanced(720, 20), [8, 9, 10]);
        assert_eq!(balanced(6 * 127, 20), [6, 127]);
        assert_eq!(balanced(1 << 20, 800), [64, 128, 128]);
    }

    #[test]
    fn large_primes_come_first_and_a_mirrored_digit_last() {
        assert_eq!(digits(1, 32, Some(16)), [1]);
        assert_eq!(digits(14, 32, Some(16)), [14]);
        assert_eq!(digits(32, 32, None), [32]);
        assert_eq!(digits(32, 32, Some(16)), [8, 4]);
        assert_eq!(digits(720, 32, None), [30, 24]);
        assert_eq!(digits(200, 32, Some(16)), [20, 10]);
        assert_eq!(digits(6 * 29, 32, Some(16)), [29, 6]);
    }

    #[test]
    fn a_prime_above_the_limit_is_not_factored() {
        assert_eq!(prime_factors(2 * 127), Some(vec![2, 127]));
        assert_eq!(prime_factors(2 * 131), None);
    }
}
