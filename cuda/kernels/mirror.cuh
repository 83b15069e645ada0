// The steps between a packed tile and the spectrum of a real signal.
//
// A real signal of even length n = 2m is transformed as m complex values, z[j] = x[2j] + i x[2j+1].
// With l over the tile's other axes and w = exp(-2 pi i k / n), the two spectra are tied by
//
//     X[l, k] = E + w O        conj X[-l, m - k] = E - w O
//     Z[l, k] = E + i O        conj Z[-l, m - k] = E - i O
//
// so a bin and its mirror image are converted together. A thread also does the last stage for both:
// the butterfly that gives some bins, and the one that gives their images. The second is the first
// with the other sign in the exponent, so they share their twiddles.

#pragma once

#include "steps.cuh"

// In the place of a butterfly, for a digit that an earlier stage has transformed. Its bins still
// share their root, and their addresses differ by constants.
template <class Digit>
struct Transformed : Butterfly<Digit, NoTwiddles, false> {
    static constexpr bool TRANSFORMS = false;

    template <Sign, class Line>
    static DEVICE void to_spectrum(Memory const&, Point const&, Line&) {}
    template <Sign, class Line>
    static DEVICE void to_signal(Memory const&, Point const&, Line&) {}
};

// An axis of the tile, whose top digit may be that of the butterfly. Its bin is then
// `rest + r * REST` in value r of the butterfly, and otherwise just `rest`.
template <int BUTTERFLY_DIM, class Digits>
struct MirrorAxis;

template <int BUTTERFLY_DIM, class Lowest, class... Higher>
struct MirrorAxis<BUTTERFLY_DIM, Counter<Lowest, Higher...>> {
    using Digits = Counter<Lowest, Higher...>;
    static constexpr int LEN = Digits::COUNT;
    static constexpr bool HAS_BUTTERFLY =
        ((Lowest::DIM == BUTTERFLY_DIM) || ... || (Higher::DIM == BUTTERFLY_DIM));
    static constexpr int REST = ((Lowest::DIM == BUTTERFLY_DIM ? 1 : Lowest::LEN) * ... *
                                 (Higher::DIM == BUTTERFLY_DIM ? 1 : Higher::LEN));

    static DEVICE void negate_rest(Point& point) {
        unsigned const rest = Digits::get(point);
        Digits::set(point, rest == 0 ? 0 : REST - rest);
    }

    // A tensor's address is linear in the bin, so the lowest digit can stand for all of it.
    static DEVICE void set_bin(Point& point, int at, int shift, int reach) {
        ((point.at[Higher::DIM] = point.reach[Higher::DIM] = 0), ...);
        constexpr int DIM = Lowest::DIM;
        point.at[DIM] = at, point.shift[DIM] = shift, point.reach[DIM] = reach;
    }

    static DEVICE void set_mirrored_bin(Point& point, int r, bool negates, Point const& item) {
        int const rest = Digits::get(item), step = HAS_BUTTERFLY ? r * REST : 0;
        if (!negates) return set_bin(point, rest, step, REST - 1);
        if (step > 0) return set_bin(point, -rest, LEN - step, 1 - REST);
        set_bin(point, rest == 0 ? 0 : LEN - rest, 0, REST == 1 ? 0 : LEN - 1);
    }
};

// One item, with its two butterflies: that of the bins (l, k), and that of (-l, m - k). The items
// take the rest of k from FIRST up to END, which is at most one past its middle.
template <class Butterfly, int FIRST, int END, class PackedDigits, class... OtherDigits>
struct Mirror {
    static constexpr int DIM = Butterfly::DIM, RADIX = Butterfly::RADIX;
    static constexpr bool IS_ALL_EDGE = END == 1;
    using Packed = MirrorAxis<DIM, PackedDigits>;
    using Lines = Complex[2][RADIX];  // those of the bins, and those of their images

    Point own, partner;  // in the tile
    int rest;
    // In these two columns, the partner is the own butterfly of another item.
    bool is_edge, is_middle;

    DEVICE explicit Mirror(Point const& item) : own(item), partner(item) {
        rest = IS_ALL_EDGE ? 0 : PackedDigits::get(item);
        is_edge = FIRST == 0 && rest == 0;
        is_middle = 2 * (END - 1) == Packed::REST && rest == END - 1;
        Packed::negate_rest(partner);
        (MirrorAxis<DIM, OtherDigits>::negate_rest(partner), ...);
        partner.at[DIM] = 0;
    }

    // In the spectrum: (l, k), with either of them mirrored.
    DEVICE Point bin(int r, bool mirrors_l, bool mirrors_k) const {
        Point point = own;
        int const step = Packed::HAS_BUTTERFLY ? r * Packed::REST : 0;
        mirrors_k ? Packed::set_bin(point, -rest, Packed::LEN - step, 1 - END)
                  : Packed::set_bin(point, rest, step, END - 1);
        (MirrorAxis<DIM, OtherDigits>::set_mirrored_bin(point, r, mirrors_l, own), ...);
        return point;
    }
    DEVICE Point low(int r) const { return bin(r, false, false); }
    DEVICE Point high(int r) const { return bin(r, true, true); }

    // Whether k is 0, so that its image m has no column in the tile.
    DEVICE bool is_first_bin(int r) const { return is_edge && (r == 0 || !Packed::HAS_BUTTERFLY); }

    DEVICE Point in_partner(int r) const {
        if constexpr (Butterfly::TRANSFORMS) return partner.with(DIM, r);
        // Negating the lower digits borrows from this one, unless they are all zero.
        bool const borrows =
            (false | ... |
             (MirrorAxis<DIM, OtherDigits>::HAS_BUTTERFLY && OtherDigits::get(own) != 0));
        Point point = partner.with(DIM, r == 0 ? 0 : RADIX - r);
        point.at[DIM] = !borrows ? 0 : r == 0 ? RADIX - 1 : -1;
        return point;
    }

    template <class Tile>
    DEVICE void load_tile(Memory const& memory, Lines& x) const {
        load_line<Tile, Butterfly>(memory, own, x[0]);
#pragma unroll
        for (int r = 0; r < RADIX; ++r) x[1][r] = Tile::load(memory, in_partner(r));
    }

    template <class Tile>
    DEVICE void store_own(Memory const& memory, Lines& x) const {
        store_line<Tile, Butterfly>(memory, own, x[0]);
    }

    template <class Tile>
    DEVICE void store_partner(Memory const& memory, Lines& x) const {
#pragma unroll
        for (int r = 0; r < RADIX; ++r) Tile::store(memory, in_partner(r), x[1][r]);
    }

    // From the tile's values to X. `Factors` holds (1 + i w) / 2.
    template <class Factors>
    DEVICE void untangle(Memory const& memory, Lines& x) const {
        Butterfly::template to_spectrum<FORWARD>(memory, own, x[0]);
        Butterfly::template to_spectrum<INVERSE>(memory, own, x[1]);
#pragma unroll
        for (int r = 0; r < RADIX; ++r) {
            Complex const factor = Factors::load(memory, low(r)), gap = x[0][r] - conj(x[1][r]);
            x[0][r] = plus_product(x[0][r], -gap, factor);
            x[1][r] = plus_product(x[1][r], conj(gap), conj(factor));
        }
    }

    // The way back, doubled, since the inverse stages sum over m bins and not n. `Roots` holds w.
    template <class Roots>
    DEVICE void tangle(Memory const& memory, Lines& x) const {
#pragma unroll
        for (int r = 0; r < RADIX; ++r) {
            Complex const turn = times_i<INVERSE>(conj(Roots::load(memory, low(r))));
            Complex const even = x[0][r] + conj(x[1][r]), gap = x[0][r] - conj(x[1][r]);
            x[0][r] = plus_product(even, gap, turn);
            x[1][r] = conj(even * 2 - x[0][r]);
        }
        Butterfly::template to_signal<INVERSE>(memory, own, x[0]);
        Butterfly::template to_signal<FORWARD>(memory, own, x[1]);
    }

    // Loads X[l, k], or X[-l, m - k]. No real signal has a spectrum whose bins 0 and m are not
    // Hermitian over the other axes, and NumPy ignores that part of them.
    template <class Spectrum>
    DEVICE Complex load_hermitian(Memory const& memory, int r, bool is_image) const {
        Complex const value = Spectrum::load(memory, bin(r, is_image, is_image));
        if (!is_first_bin(r)) return value;
        if constexpr (sizeof...(OtherDigits) == 0) return {value.re, 0};
        return (value + conj(Spectrum::load(memory, bin(r, !is_image, is_image)))) * 0.5f;
    }

    // Where the edge has a step of its own, the last warps take it, beside those of the other step.
    static DEVICE unsigned thread() {
        return IS_ALL_EDGE ? THREADS - 1 - (threadIdx.x ^ 31) : threadIdx.x;
    }
};

// Stores the spectrum of a packed tile.
template <class Mirror, class Items, class Tile, class Spectrum, class Factors>
struct Untangle {
    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        using Lines = typename Mirror::Lines;
        for_each_item<Items, IsLive, Lines, false>(
            tile, Mirror::thread(),
            [&](Point const& item, Lines& x) { Mirror(item).template load_tile<Tile>(memory, x); },
            [&](Point const& item, Lines& x) {
                Mirror const bins(item);
                bins.template untangle<Factors>(memory, x);
#pragma unroll
                for (int r = 0; r < Mirror::RADIX; ++r)
                    Spectrum::store(memory, bins.low(r), x[0][r]);
                // Other items store the images of these two columns, but for bin m.
                if (bins.is_middle) return;
#pragma unroll
                for (int r = 0; r < Mirror::RADIX; ++r) {
                    if (r == 1 && bins.is_edge && !bins.is_first_bin(r)) return;
                    Spectrum::store(memory, bins.high(r), x[1][r]);
                }
            });
    }
};

// Loads a spectrum as a packed tile.
template <class Mirror, class Items, class Tile, class Spectrum, class Roots>
struct Tangle {
    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        using Lines = typename Mirror::Lines;
        for_each_item<Items, IsLive, Lines, true>(
            tile, Mirror::thread(),
            [&](Point const& item, Lines& x) {
                Mirror const bins(item);
#pragma unroll
                for (int r = 0; r < Mirror::RADIX; ++r) {
                    x[0][r] = bins.template load_hermitian<Spectrum>(memory, r, false);
                    x[1][r] = bins.template load_hermitian<Spectrum>(memory, r, true);
                }
            },
            [&](Point const& item, Lines& x) {
                Mirror const bins(item);
                bins.template tangle<Roots>(memory, x);
                bins.template store_own<Tile>(memory, x);
                if (!(bins.is_edge || bins.is_middle)) bins.template store_partner<Tile>(memory, x);
            });
    }
};

// Multiplies the spectrum of a packed tile by `Weights`, in place.
template <class Mirror, class Items, class Tile, class Weights, class Factors, class Roots>
struct FilterPacked {
    template <class IsLive>
    static DEVICE void run(Memory const& memory, Point const& tile) {
        using Lines = typename Mirror::Lines;
        for_each_item<Items, IsLive, Lines, false>(
            tile, Mirror::thread(), [](Point const&, Lines&) {},
            [&](Point const& item, Lines& x) {
                Mirror const bins(item);
                // Where two items have the same values, only one may act.
                bool const is_shared = bins.is_edge || bins.is_middle;
                if (is_shared && Tile::offset(bins.own) > Tile::offset(bins.partner)) return;
                bins.template load_tile<Tile>(memory, x);
                bins.template untangle<Factors>(memory, x);
#pragma unroll
                for (int r = 0; r < Mirror::RADIX; ++r) {
                    x[0][r] = x[0][r] * bins.template load_hermitian<Weights>(memory, r, false);
                    x[1][r] = x[1][r] * bins.template load_hermitian<Weights>(memory, r, true);
                }
                bins.template tangle<Roots>(memory, x);
                bins.template store_partner<Tile>(memory, x);
                bins.template store_own<Tile>(memory, x);
            });
    }
};
