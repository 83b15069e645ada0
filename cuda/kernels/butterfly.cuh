// The DFT of a few values in one thread's registers. Every index is known at compile time.

#pragma once

#include "complex.cuh"

template <int VALUE>
struct Int {
    static constexpr int value = VALUE;
};

// Calls body(Int<BEGIN>) up to body(Int<END - 1>).
template <int BEGIN, int END, class Body>
DEVICE void repeat(Body body) {
    if constexpr (BEGIN < END) {
        body(Int<BEGIN>{});
        repeat<BEGIN + 1, END>(body);
    }
}

// The factor to split off n: a whole prime power where there are other primes, else 4 or the prime.
__host__ __device__ constexpr int first_factor(int n) {
    int prime = 2;
    while (n % prime != 0) ++prime;
    int power = prime;
    while (n % (power * prime) == 0) power *= prime;
    return power < n ? power : n > 4 && prime == 2 ? 4 : prime;
}

// The k below a * b with k % a == ka and k % b == kb.
__host__ __device__ constexpr int from_remainders(int ka, int a, int kb, int b) {
    while (ka % b != kb) ka += a;
    return ka;
}

// The j up to n / 2 for which jk / n of a turn is nearest to a right angle, for an odd prime n.
__host__ __device__ constexpr int largest_sine(int k, int n) {
    int j = 1;
    while (j * k % n != (n + 1) / 4 && j * k % n != n - (n + 1) / 4) ++j;
    return j;
}

template <Sign SIGN, int N>
DEVICE void dft(Complex (&x)[N]);

// Bins k and N - k share their products, as do samples j and N - j.
template <Sign SIGN, int N>
DEVICE void odd_prime_dft(Complex (&x)[N]) {
    constexpr int HALF = N / 2;
    Complex const first = x[0];
    Complex sums[HALF + 1], differences[HALF + 1];
#pragma unroll
    for (int j = 1; j <= HALF; ++j) {
        sums[j] = x[j] + x[N - j];
        differences[j] = x[j] - x[N - j];
        x[0] = x[0] + sums[j];
    }
    repeat<1, HALF + 1>([&](auto k) {
        constexpr int K = decltype(k)::value;
        // The sines are taken relative to the largest, whose product is fused with the last sums.
        constexpr int PEAK = largest_sine(K, N);
        constexpr float PEAK_SIN = sin_turn(PEAK * K, N);
        Complex even = first, odd = differences[PEAK];
        repeat<1, HALF + 1>([&](auto j) {
            constexpr int J = decltype(j)::value;
            constexpr float COS = cos_turn(J * K, N);
            constexpr float RATIO = sin_turn(J * K, N) / sin_turn(PEAK * K, N);
            even = even + sums[J] * COS;
            if constexpr (J != PEAK) odd = odd + differences[J] * RATIO;
        });
        x[K] = even + times_i<SIGN>(odd) * PEAK_SIN;
        x[N - K] = even - times_i<SIGN>(odd) * PEAK_SIN;
    });
}

// Good and Thomas's form needs no twiddles, but coprime factors. Cooley and Tukey's takes the rest.
template <Sign SIGN, int A, int B>
DEVICE void composite_dft(Complex (&x)[A * B]) {
    constexpr int N = A * B;
    constexpr bool IS_COPRIME = A % first_factor(B) != 0 && B % first_factor(A) != 0;
    Complex rows[A][B];
    repeat<0, B>([&](auto b) {
        constexpr int JB = decltype(b)::value;
        Complex column[A];
#pragma unroll
        for (int ja = 0; ja < A; ++ja) column[ja] = x[(B * ja + (IS_COPRIME ? A : 1) * JB) % N];
        dft<SIGN>(column);
        repeat<0, A>([&](auto a) {
            constexpr int KA = decltype(a)::value;
            rows[KA][JB] = rotate<SIGN, IS_COPRIME ? 0 : KA * JB, N>(column[KA]);
        });
    });
    repeat<0, A>([&](auto a) {
        constexpr int KA = decltype(a)::value;
        dft<SIGN>(rows[KA]);
        repeat<0, B>([&](auto b) {
            constexpr int KB = decltype(b)::value;
            constexpr int K = IS_COPRIME ? from_remainders(KA, A, KB, B) : KA + A * KB;
            x[K] = rows[KA][KB];
        });
    });
}

template <Sign SIGN, int N>
DEVICE void dft(Complex (&x)[N]) {
    if constexpr (N == 2) {
        Complex const difference = x[0] - x[1];
        x[0] = x[0] + x[1];
        x[1] = difference;
    } else if constexpr (N > 2) {
        constexpr int A = first_factor(N);
        if constexpr (A == N) {
            odd_prime_dft<SIGN>(x);
        } else {
            composite_dft<SIGN, A, N / A>(x);
        }
    }
}
