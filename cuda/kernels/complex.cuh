// Complex arithmetic in f32, and roots of unity that are known at compile time.

#pragma once

#include "storage.cuh"

using Complex = Pair<float>;

// The sign of the exponent.
enum Sign { FORWARD = -1, INVERSE = 1 };

DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
DEVICE Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }
DEVICE Complex operator-(Complex a) { return {-a.re, -a.im}; }
DEVICE Complex conj(Complex a) { return {a.re, -a.im}; }

// sum + a * b, in an order that fuses each product with a sum.
DEVICE Complex plus_product(Complex sum, Complex a, Complex b) {
    return {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}

// a * (sign * i)
template <Sign SIGN>
DEVICE Complex times_i(Complex a) {
    return SIGN == INVERSE ? Complex{-a.im, a.re} : Complex{a.im, -a.re};
}

// sin(2 pi k / n) in f64, by Taylor's series on an angle of at most a quarter turn.
__host__ __device__ constexpr double sin_turn(int k, int n) {
    k = (k % n + n) % n;
    if (2 * k > n) return -sin_turn(n - k, n);
    if (4 * k > n) return sin_turn(n - 2 * k, 2 * n);
    double const angle = 6.283185307179586476925 * k / n;
    double sum = 0, term = angle;
    for (int power = 1; power < 30; power += 2) {
        sum += term;
        term *= -angle * angle / ((power + 1) * (power + 2));
    }
    return sum;
}

__host__ __device__ constexpr double cos_turn(int k, int n) { return sin_turn(4 * k + n, 4 * n); }

// a * exp(sign * 2 pi i K / N), with no multiplication for a whole number of quarter turns.
// Otherwise it is a shear, and then a product that the compiler fuses with the sums that follow.
template <Sign SIGN, int K, int N>
DEVICE Complex rotate(Complex a) {
    if constexpr (K == 0) {
        return a;
    } else if constexpr (8 * K > N) {
        return times_i<SIGN>(rotate<SIGN, 4 * K - N, 4 * N>(a));  // K may become negative
    } else {
        constexpr float COS = cos_turn(K, N), TAN = sin_turn(K, N) / cos_turn(K, N);
        return (a + times_i<SIGN>(a) * TAN) * COS;
    }
}
