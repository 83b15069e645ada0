// The places that a step reads and writes. Each has `load(memory, point)`, and most have `store`.
//
// They nest, and so scaling, dtypes, padding, cropping and windows cost no pass of their own.

#pragma once

#include "complex.cuh"
#include "point.cuh"

// Mirrored in cuda/src/tiled/runner.rs.
struct Arguments {
    void* input;
    void* output;
    void* operand;
    Complex const* tables;
    Index given[16];  // the sizes that are not compiled in
};

struct Memory {
    Arguments const& arguments;
    Complex* shared;
};

// In this order, the last sum is a constant in the instruction that loads or stores.
template <class Element>
DEVICE Element* operator+(Element* start, Number const& offset) {
    return start + offset.of_block + offset.of_thread + offset.constant;
}

// Where `IsKept` fails, the value feeds no kept bin: it reads as zero and is not written.
template <class Place, class IsKept = All<>>
struct Shared {
    static DEVICE int offset(Point const& point) { return Place::of(point).narrow(); }

    static DEVICE Complex load(Memory const& memory, Point const& point) {
        return IsKept::holds(point) ? *(memory.shared + Place::of(point)) : Complex{};
    }
    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        if (IsKept::holds(point)) *(memory.shared + Place::of(point)) = value;
    }
};

template <class Place>
constexpr bool IS_SHARED = false;
template <class Place, class IsKept>
constexpr bool IS_SHARED<Shared<Place, IsKept>> = true;

// Roots of unity and the like, which the host has rounded from f64.
template <class Place>
struct Table {
    static DEVICE Complex load(Memory const& memory, Point const& point) {
        return *(memory.arguments.tables + Place::of(point));
    }
};

// How an element of a tensor is stored.
enum Parts {
    REAL,            // one number; a stored value loses its imaginary part
    PAIR,            // two numbers, aligned as a pair
    UNALIGNED_PAIR,  // two numbers, moved one by one
};

// `Place` counts numbers. Where `IsHeld` fails, the element reads as zero and is not written.
template <void* Arguments::* DATA, class Scalar, Parts PARTS, class Place, class IsHeld>
struct Tensor {
    static DEVICE Scalar* address(Memory const& memory, Point const& point) {
        return static_cast<Scalar*>(memory.arguments.*DATA) + Place::of(point);
    }

    static DEVICE Complex load(Memory const& memory, Point const& point) {
        Pair<Scalar> stored{};
        if (IsHeld::holds(point)) {
            Scalar const* first = address(memory, point);
            if constexpr (PARTS == PAIR) stored = *reinterpret_cast<Pair<Scalar> const*>(first);
            if constexpr (PARTS != PAIR) stored.re = first[0];
            if constexpr (PARTS == UNALIGNED_PAIR) stored.im = first[1];
        }
        return {float(stored.re), PARTS == REAL ? 0 : float(stored.im)};
    }

    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        Pair<Scalar> const stored{Scalar(value.re), Scalar(value.im)};
        if (IsHeld::holds(point)) {
            Scalar* first = address(memory, point);
            if constexpr (PARTS == PAIR)
                store_whole(reinterpret_cast<Pair<Scalar>*>(first), stored);
            if constexpr (PARTS != PAIR) first[0] = stored.re;
            if constexpr (PARTS == UNALIGNED_PAIR) first[1] = stored.im;
        }
    }
};

// Complex values whose parts lie in two real tensors.
template <class Re, class Im>
struct Planes {
    static DEVICE Complex load(Memory const& memory, Point const& point) {
        return {Re::load(memory, point).re, Im::load(memory, point).re};
    }
    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        Re::store(memory, point, {value.re, 0});
        Im::store(memory, point, {value.im, 0});
    }
};

// A real tensor of the values' powers, or of their magnitudes.
template <class Numbers, bool TAKES_ROOT>
struct Sizes {
    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        float const power = value.re * value.re + value.im * value.im;
        Numbers::store(memory, point, {TAKES_ROOT ? sqrtf(power) : power, 0});
    }
};

// Samples 2j and 2j + 1 as one complex value, where they are no aligned pair in memory.
// Dimension PARITY tells the two apart.
template <class Samples, int PARITY>
struct Packed {
    static DEVICE Complex load(Memory const& memory, Point const& point) {
        return {Samples::load(memory, point).re, Samples::load(memory, point.with(PARITY, 1)).re};
    }
    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        Samples::store(memory, point, {value.re, 0});
        Samples::store(memory, point.with(PARITY, 1), {value.im, 0});
    }
};

// Real samples, single or packed, times their window.
template <class Samples, class Window>
struct Windowed {
    static DEVICE Complex load(Memory const& memory, Point const& point) {
        Complex const sample = Samples::load(memory, point), weight = Window::load(memory, point);
        return {sample.re * weight.re, sample.im * weight.im};
    }
};

// The job's input or output. `Factors` has one constant for each part, so it can conjugate too.
template <class Values, class Factors>
struct Scaled {
    static DEVICE Complex load(Memory const& memory, Point const& point) {
        Complex const value = Values::load(memory, point);
        return {value.re * Factors::RE, value.im * Factors::IM};
    }
    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        Values::store(memory, point, {times(value.re, Factors::RE), times(value.im, Factors::IM)});
    }
    // The last sums have left no -0. Adding +0 keeps it so, in the same instruction as the product.
    static DEVICE float times(float part, float factor) {
        return factor == 1 ? part : part * factor + 0.0f;
    }
};

// The spectrum of a real signal. Where `IsReal` holds, the imaginary part is exactly a zero.
template <class Spectrum, class IsReal, bool IS_ZERO_NEGATIVE>
struct RealBins {
    static DEVICE void store(Memory const& memory, Point const& point, Complex value) {
        float const zero = IS_ZERO_NEGATIVE ? -0.0f : 0.0f;
        Spectrum::store(memory, point, {value.re, IsReal::holds(point) ? zero : value.im});
    }
};

// A onesided spectrum of LEN samples, for a complex inverse transform whose real part is kept.
// Each bin stands in for its mirror image too, unless it is its own.
template <class Spectrum, class Bin, int LEN>
struct Doubled {
    static DEVICE Complex load(Memory const& memory, Point const& point) {
        int const bin = Bin::of(point).narrow();
        return Spectrum::load(memory, point) * (bin == 0 || 2 * bin == LEN ? 1.0f : 2.0f);
    }
};
