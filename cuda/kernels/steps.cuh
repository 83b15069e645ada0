// The steps of a pass, and the kernel that runs them on one tile with barriers between.
//
// cuda/src/tiled/source.rs writes the few lines that choose the steps, after defining DIMS, THREADS
// and Offset. Going forward, a stage turns one digit of the sample index into a digit of the bin
// index, in place (decimation in time). The inverse is the same stages backwards. Nothing is ever
// reordered: the two orders differ only in the weights that the digits have.

#pragma once

#include "access.cuh"
#include "butterfly.cuh"

// A lone block of 512 threads then has 64 KiB on its way, about four times what a multiprocessor of
// an H100 needs on average, since the block loads for only a part of its time.
constexpr int LOADS_IN_FLIGHT = 16;

// Deals `Items` out to the threads. Each reads its `Values`, which `finish` works on and stores.
// Small items that wait for a tensor go several at a time, to keep enough loads in flight.
template <class Items, class IsLive, class Values, bool WAITS, class Read, class Finish>
DEVICE void for_each_item(Point const& tile, unsigned thread, Read read, Finish finish) {
    constexpr int COUNT = sizeof(Values) / sizeof(Complex);
    constexpr int ROUNDS = (Items::COUNT + THREADS - 1) / THREADS;
    constexpr int WANTED = WAITS && COUNT < LOADS_IN_FLIGHT ? LOADS_IN_FLIGHT / COUNT : 1;
    constexpr int BATCH = WANTED < ROUNDS ? WANTED : ROUNDS;
    if (Items::COUNT < THREADS && thread >= Items::COUNT) return;
#pragma unroll 1
    for (unsigned first = thread;; first += BATCH * THREADS) {
        Point points[BATCH];
        // A value that may stay unset would hold its register from the start of the kernel.
        Values values[BATCH] = {};
        bool is_live[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; ++b) {
            unsigned const item = first + b * THREADS;
            is_live[b] = b == 0 || Items::COUNT % (BATCH * THREADS) == 0 || item < Items::COUNT;
            points[b] = tile;
            Items::set(points[b], is_live[b] ? item : first);  // reading twice needs no branch
            bool const is_in_batch = IsLive::holds(points[b]);
            if (is_in_batch) read(points[b], values[b]);
            is_live[b] &= is_in_batch;
        }
#pragma unroll
        for (int b = 0; b < BATCH; ++b)
            if (is_live[b]) finish(points[b], values[b]);
        if (BATCH == ROUNDS || first + BATCH * THREADS >= Items::COUNT) break;
    }
}

struct NoTwiddles;

template <class Twiddles>
constexpr bool HAS = true;
template <>
constexpr bool HAS<NoTwiddles> = false;

// The work of a stage on the values along one digit, in registers. With a digit of length 1, there
// is only the twiddle. IS_LAST marks the last sums of the job.
template <class Digit, class Twiddles, bool IS_LAST>
struct Butterfly {
    static constexpr int DIM = Digit::DIM, RADIX = Digit::LEN;
    static constexpr bool TRANSFORMS = true;
    using Line = Complex[RADIX];

    template <Sign SIGN>
    static DEVICE void to_spectrum(Memory const& memory, Point const& point, Line& x) {
        twiddle<SIGN>(memory, point, x);
        sum<SIGN>(x);
    }

    template <Sign SIGN>
    static DEVICE void to_signal(Memory const& memory, Point const& point, Line& x) {
        sum<SIGN>(x);
        twiddle<SIGN>(memory, point, x);
    }

private:
    // A result that is zero must be +0. Each is x[0] plus other terms, and so is -0 only if x[0]
    // is.
    template <Sign SIGN>
    static DEVICE void sum(Line& x) {
        if constexpr (IS_LAST) x[0] = x[0] + Complex{};
        dft<SIGN>(x);
    }

    template <Sign SIGN>
    static DEVICE void twiddle(Memory const& memory, Point const& point, Line& x) {
        if constexpr (HAS<Twiddles>) {
#pragma unroll
            for (int r = RADIX > 1; r < RADIX; ++r) {  // the first twiddle of a butterfly is 1
                Complex const root = Twiddles::load(memory, point.with(DIM, r));
                x[r] = x[r] * (SIGN == FORWARD ? root : conj(root));
            }
        }
    }
};

template <class From, class Butterfly>
DEVICE void load_line(Memory const& memory, Point const& point, typename Butterfly::Line& x) {
#pragma unroll
    for (int r = 0; r < Butterfly::RADIX; ++r)
        x[r] = From::load(memory, point.with(Butterfly::DIM, r));
}

template <class To, class Butterfly>
DEVICE void store_line(Memory const& memory, Point const& point, typename Butterfly::Line& x) {
#pragma unroll
    for (int r = 0; r < Butterfly::RADIX; ++r)
        To::store(memory, point.with(Butterfly::DIM, r), x[r]);
}

template <Sign SIGN, class Butterfly, class Items, class From, class To>
struct Stage {
    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        using Line = typename Butterfly::Line;
        for_each_item<Items, IsLive, Line, !IS_SHARED<From>>(
            tile, threadIdx.x,
            [&](Point const& point, Line& x) { load_line<From, Butterfly>(memory, point, x); },
            [&](Point const& point, Line& x) {
                if constexpr (SIGN == FORWARD)
                    Butterfly::template to_spectrum<SIGN>(memory, point, x);
                if constexpr (SIGN == INVERSE)
                    Butterfly::template to_signal<SIGN>(memory, point, x);
                store_line<To, Butterfly>(memory, point, x);
            });
    }
};

// The last stage forward, the product with `Weights`, and the first stage back.
template <class Butterfly, class Items, class Tile, class Weights>
struct Filter {
    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        using Line = typename Butterfly::Line;
        for_each_item<Items, IsLive, Line, Butterfly::RADIX == 1>(
            tile, threadIdx.x,
            [&](Point const& point, Line& x) {
                load_line<Tile, Butterfly>(memory, point, x);
                Butterfly::template to_spectrum<FORWARD>(memory, point, x);
#pragma unroll
                for (int r = 0; r < Butterfly::RADIX; ++r)
                    x[r] = x[r] * Weights::load(memory, point.with(Butterfly::DIM, r));
            },
            [&](Point const& point, Line& x) {
                Butterfly::template to_signal<INVERSE>(memory, point, x);
                store_line<Tile, Butterfly>(memory, point, x);
            });
    }
};

// The DFT along a digit whose prime length is too large for one thread, summed as in
// odd_prime_dft. Several threads share a line, each making PAIRS pairs of bins. From TABLE on,
// the tables hold (cos, sin) of 2 pi jk / LEN, with a row for each j from 1.
// With IS_REAL, the signal has no imaginary parts, which halves the sums.
template <Sign SIGN, class Digit, int PAIRS, bool IS_REAL, int TABLE, class Lines, class From,
          class To>
struct PrimeStage {
    static constexpr int LEN = Digit::LEN, HALF = LEN / 2;
    static constexpr int GROUPS = (HALF + PAIRS) / PAIRS, LINES_AT_ONCE = THREADS / GROUPS;

    struct alignas(16) TwoRoots {
        Complex at[2];
    };

    static DEVICE void sum(Memory const& memory, Point const& line, int first_bin,
                           Complex (&even)[PAIRS], Complex (&odd)[PAIRS]) {
        Complex const first = From::load(memory, line) + Complex{};  // as in Butterfly::sum
#pragma unroll
        for (Complex& sum : even) sum = first;
        auto* roots =
            reinterpret_cast<TwoRoots const*>(memory.arguments.tables + TABLE + first_bin);
        Point low = line, high = line;
        low.reach[Digit::DIM] = high.reach[Digit::DIM] = LEN;
#pragma unroll 2
        for (int j = 1; j <= HALF; ++j, roots += GROUPS * PAIRS / 2) {
            low.at[Digit::DIM] = j, high.at[Digit::DIM] = LEN - j;
            Complex const a = From::load(memory, low), b = From::load(memory, high);
#pragma unroll
            for (int p = 0; p < PAIRS; p += 2) {
                TwoRoots const two = roots[p / 2];
#pragma unroll
                for (int q = 0; q < 2; ++q) {
                    even[p + q] = even[p + q] + (a + b) * two.at[q].re;
                    odd[p + q] = odd[p + q] + (a - b) * two.at[q].im;
                }
            }
        }
    }

    // The compiler drops the sums that this leaves unused.
    static DEVICE Complex joined(Complex even, Complex odd, float sign) {
        if constexpr (IS_REAL && SIGN == FORWARD) return {even.re, SIGN * sign * odd.re};
        Complex const whole = even + times_i<SIGN>(odd) * sign;
        return {whole.re, IS_REAL ? 0 : whole.im};
    }

    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        int const group = threadIdx.x / LINES_AT_ONCE, first_bin = group * PAIRS;
#pragma unroll 1
        for (unsigned first = 0; first < Lines::COUNT; first += LINES_AT_ONCE) {
            unsigned const number = first + threadIdx.x % LINES_AT_ONCE;
            Point line = tile;
            Lines::set(line, number < Lines::COUNT ? number : 0);
            bool const is_live = group < GROUPS && number < Lines::COUNT && IsLive::holds(line);

            Complex even[PAIRS] = {}, odd[PAIRS] = {};
            if (is_live) sum(memory, line, first_bin, even, odd);
            __syncthreads();  // the line's other threads have read it
            if (!is_live) continue;
            Point low = line, high = line;
            low.reach[Digit::DIM] = high.reach[Digit::DIM] = LEN;
            low.at[Digit::DIM] = first_bin, high.at[Digit::DIM] = LEN - first_bin;
#pragma unroll
            for (int p = 0; p < PAIRS; ++p) {
                if ((GROUPS - 1) * PAIRS + p > HALF && group == GROUPS - 1) continue;
                To::store(memory, low.with(Digit::DIM, p), joined(even[p], odd[p], 1));
                if (p > 0 || group > 0)
                    To::store(memory, high.with(Digit::DIM, -p), joined(even[p], odd[p], -1));
            }
        }
    }
};

// Steps that touch different values, and so need no barrier between them.
template <class... Steps>
struct Together {
    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        (Steps::template run<IsLive>(memory, tile), ...);
    }
};

// `Tiles` numbers the blocks.
template <class Tiles, class IsLive, class First, class... Rest>
DEVICE void run_pass(Arguments const& arguments) {
    extern __shared__ Complex shared_memory[];
    Memory const memory{arguments, shared_memory};
    Point tile{{}, {}, {}, arguments.given};
    Tiles::set(tile, blockIdx.x);

    First::template run<IsLive>(memory, tile);
    ((__syncthreads(), Rest::template run<IsLive>(memory, tile)), ...);
}
