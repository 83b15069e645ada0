// Index arithmetic as types.
//
// A pass sees its data as a mixed-radix array of DIMS dimensions: the digits of the axes that it
// transforms, the lanes of a tile, and the tiles. Every address is a formula in those coordinates.
// The formulas' constants are template arguments, so they fold into the instructions. The few sizes
// that are given at run time ride along as a point's last coordinates.

#pragma once

#include "storage.cuh"

struct Point {
    Index at[DIMS];
    // Threads past the end of the work still run, but load zeros and store nothing. Predicates
    // in place of branches let the compiler issue many loads together.
    bool is_live;

    DEVICE Point with(int dim, Index value) const {
        Point moved = *this;
        moved.at[dim] = value;
        return moved;
    }
    DEVICE Point only_if(bool condition) const {
        Point checked = *this;
        checked.is_live &= condition;
        return checked;
    }
};

// Formulas. Each has `of(point)`.

template <Index VALUE>
struct Constant {
    static DEVICE Index of(Point const&) { return VALUE; }
};

template <int DIM, Index WEIGHT = 1>
struct Term {
    static DEVICE Index of(Point const& point) { return point.at[DIM] * WEIGHT; }
};

template <class... Terms>
struct Sum {
    static DEVICE Index of(Point const& point) { return (Index(0) + ... + Terms::of(point)); }
};

template <class Left, class Right>
struct Times {
    static DEVICE Index of(Point const& point) { return Left::of(point) * Right::of(point); }
};

// The place of a bin among the first HEAD and the last TAIL of LEN, or -1 if it is not kept.
template <class Bin, Index HEAD, Index TAIL, Index LEN>
struct Kept {
    static DEVICE Index of(Point const& point) {
        Index const bin = Bin::of(point);
        return bin < HEAD ? bin : bin >= LEN - TAIL ? bin - (LEN - TAIL - HEAD) : -1;
    }
};

// A position outside a signal of `Len` samples, mirrored about the nearer end sample.
template <class Position, class Len>
struct Reflected {
    static DEVICE Index of(Point const& point) {
        Index const position = Position::of(point), len = Len::of(point);
        return position < 0 ? -position : position >= len ? 2 * (len - 1) - position : position;
    }
};

// Conditions. Each has `holds(point)`.

template <class Value, class Limit>
struct Below {
    static DEVICE bool holds(Point const& point) {
        using Unsigned = unsigned long long;  // so that a negative value fails too
        return Unsigned(Value::of(point)) < Unsigned(Limit::of(point));
    }
};

// For an index within a signal, which fits 32 bits. Comparing all 64 takes many more registers.
template <class Value, int... CHOICES>
struct OneOf {
    static DEVICE bool holds(Point const& point) {
        int const value = int(Value::of(point));
        return (false | ... | (value == CHOICES));
    }
};

template <class... Conditions>
struct All {
    static DEVICE bool holds(Point const& point) { return (true & ... & Conditions::holds(point)); }
};

// Counting.

template <int DIM_, unsigned LEN_>
struct Digit {
    static constexpr int DIM = DIM_;
    static constexpr unsigned LEN = LEN_;
    static DEVICE unsigned len(Point const&) { return LEN; }
};

// One that only numbers blocks, where no count is needed at compile time.
template <int DIM_, class Len>
struct GivenDigit : Digit<DIM_, 0> {
    static DEVICE unsigned len(Point const& point) { return unsigned(Len::of(point)); }
};

// Numbers the points of some dimensions, the fastest first. The last takes all that is left over.
template <class... Digits>
struct Counter {
    static constexpr unsigned COUNT = 1;
    static DEVICE void set(Point&, unsigned) {}
    static DEVICE unsigned get(Point const&) { return 0; }
};

template <class First, class... Rest>
struct Counter<First, Rest...> {
    static constexpr unsigned COUNT = First::LEN * Counter<Rest...>::COUNT;

    static DEVICE void set(Point& point, unsigned number) {
        point.at[First::DIM] = sizeof...(Rest) == 0 ? number : number % First::len(point);
        Counter<Rest...>::set(point, number / First::len(point));
    }
    static DEVICE unsigned get(Point const& point) {
        return unsigned(point.at[First::DIM]) + First::LEN * Counter<Rest...>::get(point);
    }
};
