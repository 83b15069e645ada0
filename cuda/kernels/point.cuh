// Index arithmetic as types.
//
// A pass sees its data as a mixed-radix array of DIMS dimensions: the digits of the axes that it
// transforms, the lanes of a tile, and the tiles. Every address is a formula in those coordinates.
// The formulas' constants are template arguments, so they fold into the instructions.

#pragma once

#include "storage.cuh"

// A coordinate is `at + shift`, where `at` lies between 0 and `reach`. Once loops are unrolled,
// each shift and reach is a constant.
struct Point {
    int at[DIMS], shift[DIMS], reach[DIMS];
    Index const* given;  // the sizes that are not compiled in

    DEVICE Point with(int dim, int constant) const {
        Point moved = *this;
        moved.shift[dim] = constant;
        return moved;
    }
};

// A formula's result, as a sum of three parts. An address then costs 64-bit arithmetic once for a
// block, 32-bit arithmetic once for a butterfly, and nothing for each of its values.
// `Offset` has 64 bits only if a tile spans that much memory.
struct Number {
    Index of_block;
    Offset of_thread;
    Index constant;

    // For an index within a signal or a tile, which fits 32 bits.
    DEVICE int narrow() const { return int(of_block) + int(of_thread) + int(constant); }
    DEVICE Offset within_block() const { return of_thread + Offset(constant); }

    // How far `place` is from the block's part. It is cut off far beyond the reach of any thread.
    DEVICE Offset distance_to(Index place) const {
        constexpr Index FAR = Index(1) << (8 * sizeof(Offset) - 3);
        Index const distance = place - of_block;
        return Offset(distance < -FAR ? -FAR : distance > FAR ? FAR : distance);
    }
};

DEVICE Number operator+(Number a, Number b) {
    return {a.of_block + b.of_block, a.of_thread + b.of_thread, a.constant + b.constant};
}

// The least and the most that an index can be. They settle most conditions at compile time.
struct Bounds {
    int least, most;
};

DEVICE Bounds operator+(Bounds a, Bounds b) { return {a.least + b.least, a.most + b.most}; }

// Formulas. Each has `of(point)`, and those for an index within a signal have `bounds(point)`.

template <Index VALUE>
struct Constant {
    static DEVICE Number of(Point const&) { return {0, 0, VALUE}; }
};

template <int WHICH>
struct Given {
    static DEVICE Number of(Point const& point) { return {0, 0, point.given[WHICH]}; }
};

template <int DIM, Index WEIGHT>
struct Term {
    static DEVICE Number of(Point const& point) {
        return {0, point.at[DIM] * Offset(WEIGHT), point.shift[DIM] * WEIGHT};
    }
    static DEVICE Bounds bounds(Point const& point) {
        int const near = point.shift[DIM] * WEIGHT, far = near + point.reach[DIM] * WEIGHT;
        return near < far ? Bounds{near, far} : Bounds{far, near};
    }
};

// Of a dimension that numbers the blocks.
template <int DIM, Index WEIGHT>
struct BlockTerm : Term<DIM, WEIGHT> {
    static DEVICE Number of(Point const& point) { return {unsigned(point.at[DIM]) * WEIGHT, 0, 0}; }
};

template <class... Terms>
struct Sum {
    static DEVICE Number of(Point const& point) { return (Number{} + ... + Terms::of(point)); }
    static DEVICE Bounds bounds(Point const& point) {
        return (Bounds{} + ... + Terms::bounds(point));
    }
};

template <class Position, Index STRIDE>
struct Step {
    static DEVICE Number of(Point const& point) {
        Number const at = Position::of(point);
        return {at.of_block * STRIDE, at.of_thread * Offset(STRIDE), at.constant * STRIDE};
    }
};

// The stride may have any size, so all of the product takes 64 bits.
template <class Position, class Stride>
struct GivenStep {
    static DEVICE Number of(Point const& point) {
        Number const at = Position::of(point);
        Index const stride = Stride::of(point).constant;
        return {(at.of_block + at.of_thread) * stride, 0, at.constant * stride};
    }
};

// Whether an index is from BEGIN up to END.
template <class Value, int BEGIN, int END>
DEVICE bool is_within(Point const& point) {
    Bounds const bounds = Value::bounds(point);
    if (BEGIN == END || bounds.most < BEGIN || bounds.least >= END) return false;
    int const value = Value::of(point).narrow();
    return (bounds.least >= BEGIN || value >= BEGIN) & (bounds.most < END || value < END);
}

// The place of a bin among the first HEAD and the last TAIL of LEN, if it is one of those.
template <class Bin, int HEAD, int TAIL, int LEN>
struct Kept {
    static DEVICE Number of(Point const& point) {
        constexpr int GAP = LEN - HEAD - TAIL;
        Number const bin = Bin::of(point);
        if (Bin::bounds(point).least >= HEAD) return bin + Number{0, 0, -GAP};
        return bin + Number{0, is_within<Bin, LEN - TAIL, LEN>(point) ? -GAP : 0, 0};
    }
};

// The place of one of the HELD elements of a tensor that is rolled by ROLL.
template <class Place, int ROLL, int HELD>
struct Rolled {
    static DEVICE Number of(Point const& point) {
        Number const place = Place::of(point);
        return place + Number{0, place.narrow() >= HELD - ROLL ? -HELD : 0, ROLL};
    }
};

// A position outside a signal of `Len` samples, mirrored about the nearer end sample.
template <class Position, class Len>
struct Reflected {
    static DEVICE Number of(Point const& point) {
        Number const position = Position::of(point);
        Offset const first = position.distance_to(0);
        Offset const last = position.distance_to(Len::of(point).constant - 1);
        Offset at = position.within_block();
        at = at > 2 * first - at ? at : 2 * first - at;
        at = at < 2 * last - at ? at : 2 * last - at;
        return {position.of_block, at, 0};
    }
};

// Conditions. Each has `holds(point)`.

template <class Value, class Limit>
struct Below {
    static DEVICE bool holds(Point const& point) {
        Number const value = Value::of(point);
        return value.within_block() < value.distance_to(Limit::of(point).constant);
    }
};

template <class Value>
struct NotNegative {
    static DEVICE bool holds(Point const& point) {
        Number const value = Value::of(point);
        return value.within_block() >= value.distance_to(0);
    }
};

// Whether an index is among the first HEAD or the last TAIL of LEN.
template <class Value, int HEAD, int TAIL, int LEN>
struct IsKept {
    static DEVICE bool holds(Point const& point) {
        return is_within<Value, 0, HEAD>(point) | is_within<Value, LEN - TAIL, LEN>(point);
    }
};

template <class Value, int... CHOICES>
struct OneOf {
    static DEVICE bool holds(Point const& point) {
        return (false | ... | is_within<Value, CHOICES, CHOICES + 1>(point));
    }
};

template <class... Conditions>
struct All {
    static DEVICE bool holds(Point const& point) { return (true & ... & Conditions::holds(point)); }
};

// Counting. A digit has a length, and sets its coordinates from a number below that.

template <int DIM_, unsigned LEN_>
struct Digit {
    static constexpr int DIM = DIM_;
    static constexpr unsigned LEN = LEN_;
    static DEVICE unsigned len(Point const&) { return LEN; }
    static DEVICE void set(Point& point, unsigned number) {
        point.at[DIM] = LEN == 1 ? 0 : number, point.reach[DIM] = int(LEN) - 1;
    }
};

// One that only numbers blocks, where no count is needed at compile time.
template <int DIM, class Len>
struct GivenDigit : Digit<DIM, 0> {
    static DEVICE unsigned len(Point const& point) { return unsigned(Len::of(point).constant); }
};

// Some bins of an axis, whose digits `Axis` counts: those from FIRST up to HEAD, and the last TAIL.
template <class Axis, unsigned FIRST, unsigned HEAD, unsigned TAIL>
struct Bins {
    static constexpr unsigned LEN = HEAD - FIRST + TAIL;
    static DEVICE unsigned len(Point const&) { return LEN; }
    static DEVICE void set(Point& point, unsigned number) {
        unsigned const bin = FIRST + number;
        Axis::set(point, TAIL > 0 && bin >= HEAD ? bin + (Axis::COUNT - HEAD - TAIL) : bin);
    }
};

__host__ __device__ constexpr unsigned power_of_two_from(unsigned least) {
    return least <= 1 ? 1 : 2 * power_of_two_from((least + 1) / 2);
}

// number / DIVISOR, for a number below COUNT. Left to itself, the compiler would divide in 16 bits,
// which takes three times the instructions.
template <unsigned DIVISOR, unsigned COUNT>
DEVICE unsigned quotient(unsigned number) {
    if constexpr (COUNT > 1 << 15 || power_of_two_from(DIVISOR) == DIVISOR) {
        return number / DIVISOR;
    } else {
        constexpr unsigned POWER = power_of_two_from(COUNT * DIVISOR);
        return number * (POWER / DIVISOR + 1) / POWER;
    }
}

// Numbers the points of some digits, the fastest first. The last takes all that is left over.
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
        unsigned higher = 0;
        if constexpr (sizeof...(Rest) > 0 && COUNT == 0) higher = number / First::len(point);
        if constexpr (sizeof...(Rest) > 0 && COUNT > 0)
            higher = quotient<First::LEN, COUNT>(number);
        First::set(point, number - higher * First::len(point));
        Counter<Rest...>::set(point, higher);
    }
    static DEVICE unsigned get(Point const& point) {
        return point.at[First::DIM] + First::LEN * Counter<Rest...>::get(point);
    }
};
