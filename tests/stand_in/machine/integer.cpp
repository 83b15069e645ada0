// The instructions on integers, bits and predicates. Each has a twin for uniform registers.

#include "warp.hpp"

namespace stand_in::machine {
namespace {

using Words = Lanes<uint32_t>;
using Sums = Lanes<uint64_t>;

// As an adder sees it: a negated term is its complement plus one, which may carry.
Sums signed_as(Operand const& source, Words const& raw) {
    uint32_t const flipped = source.is_negated || source.is_inverted ? ~0u : 0;
    uint64_t const one = source.is_negated;
    return each([=](uint32_t x) { return (x ^ flipped) + one; }, raw);
}

Sums term(Warp const& warp, Operand const& source) { return signed_as(source, warp.bits(source)); }

Words low_half(Sums const& sums) {
    return each([](uint64_t sum) { return uint32_t(sum); }, sums);
}

void set_carry(Warp& warp, Operand const& carry, Sums const& sums, unsigned least = 1) {
    if (carry.index == ALWAYS) return;
    warp.set(carry, where([=](uint64_t sum) { return sum >> 32 >= least; }, sums));
}

Action move(Text& text) {
    Operand const target = text.operand(), source = text.operand();
    return [=](Warp& warp) { warp.write(target, warp.bits(source)); };
}

Action clear_pair(Text& text) {
    Operand const target = text.operand();
    text.expect(text.word() == "SRZ");
    return [=](Warp& warp) { warp.write(target, Sums{}); };
}

Action read_special(Text& text) {
    Operand const target = text.operand();
    std::string const name = text.word();
    bool const is_thread = name == "SR_TID.X", is_block = name == "SR_CTAID.X";
    // There are no clusters, so each block is the first of its own.
    text.expect(is_thread || is_block || name == "SR_CgaCtaId");
    return [=](Warp& warp) {
        Words values;
        for (unsigned lane = 0; lane < WARP; ++lane)
            values[lane] = is_thread ? warp.first_thread + lane : is_block ? warp.block->index : 0;
        warp.write(target, values);
    };
}

Action select(Text& text) {
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    Operand const takes_a = text.operand();
    return [=](Warp& warp) {
        warp.write(target, each([](uint32_t x, uint32_t y, uint32_t is_x) { return is_x ? x : y; },
                                warp.bits(a), warp.bits(b), warp.flags(takes_a)));
    };
}

Action add_two(Text& text) {
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    return [=](Warp& warp) { warp.write(target, each(std::plus{}, warp.read(a), warp.read(b))); };
}

// A sum of three can carry twice.
Action add_three(Text& text) {
    bool const takes_carries = text.take("X");
    Operand const target = text.operand();
    Operand const first_out = text.predicate_or(true), second_out = text.predicate_or(true);
    Operand const a = text.operand(), b = text.operand(), c = text.operand();
    Operand const first_in = text.predicate_or(false), second_in = text.predicate_or(false);
    return [=](Warp& warp) {
        auto const add = [](uint64_t x, uint64_t y, uint64_t z) { return x + y + z; };
        Sums sums = each(add, term(warp, a), term(warp, b), term(warp, c));
        if (takes_carries) sums = each(add, sums, warp.flags(first_in), warp.flags(second_in));
        warp.write(target, low_half(sums));
        set_carry(warp, first_out, sums);
        set_carry(warp, second_out, sums, 2);
    };
}

// a * b + c. With WIDE or HI, c and the sum have 64 bits.
Action multiply_add(Text& text) {
    text.ignore({"MOV", "IADD", "SHL", "X"});  // the operands say the same
    bool const is_wide = text.take("WIDE"), is_high = text.take("HI");
    bool const is_unsigned = text.take("U32");
    Operand const target = text.operand(), carry_out = text.predicate_or(true);
    Operand const a = text.operand(), b = text.operand(), c = text.operand();
    Operand const carry_in = text.predicate_or(false);
    if (!is_wide && !is_high) {
        text.expect(carry_out.index == ALWAYS);
        return [=](Warp& warp) {
            warp.write(target,
                       each([](auto x, auto y, auto z, auto one) { return x * y + z + one; },
                            warp.read(a), warp.read(b), warp.read(c), warp.flags(carry_in)));
        };
    }
    return [=](Warp& warp) {
        auto const multiply = [=](uint32_t x, uint32_t y, uint32_t one) {
            return one +
                   (is_unsigned ? uint64_t(x) * y : uint64_t(int64_t(int32_t(x)) * int32_t(y)));
        };
        Sums const products = each(multiply, warp.read(a), warp.read(b), warp.flags(carry_in));
        Sums const sums = each(std::plus{}, products, warp.read<uint64_t>(c));
        if (is_wide) warp.write(target, sums);
        if (is_high)
            warp.write(target, each([](uint64_t sum) { return uint32_t(sum >> 32); }, sums));
        if (carry_out.index != ALWAYS) warp.set(carry_out, where(std::less{}, sums, products));
    };
}

// (a << shift) + b. With HI, it is the high word of (upper:a) << shift.
Action shift_add(Text& text) {
    text.ignore({"X"});
    bool const is_high = text.take("HI"), extends_sign = text.take("SX32");
    Operand const target = text.operand(), carry_out = text.predicate_or(true);
    Operand const a = text.operand(), b = text.operand();
    Operand const upper = is_high && !extends_sign ? text.operand() : Operand{};
    unsigned const shift = text.operand().value;
    Operand const carry_in = text.predicate_or(false);
    return [=](Warp& warp) {
        auto const shifted = [=](uint32_t low, uint64_t high) {
            uint64_t const whole = extends_sign ? uint64_t(int32_t(low)) : high << 32 | low;
            return uint32_t(whole << shift >> (is_high ? 32 : 0));
        };
        Sums const sums = each([](uint64_t x, uint64_t y, uint64_t one) { return x + y + one; },
                               signed_as(a, each(shifted, warp.bits(a), warp.bits(upper))),
                               term(warp, b), warp.flags(carry_in));
        warp.write(target, low_half(sums));
        set_carry(warp, carry_out, sums);
    };
}

// Shifts the pair high:low, and keeps one word of it.
Action funnel_shift(Text& text) {
    bool const goes_left = text.take_one_of({"R", "L"}), keeps_high = text.take("HI");
    unsigned const type = text.take_one_of({"U32", "S32", "U64", "S64"});
    bool const is_signed = type % 2 == 1;
    unsigned const longest = type < 2 ? 32 : 63;
    Operand const target = text.operand(), low = text.operand(), by = text.operand();
    Operand const high = text.operand();
    return [=](Warp& warp) {
        auto const shifted = [=](uint64_t lower, uint32_t wanted, uint64_t upper) {
            uint64_t const whole = upper << 32 | lower, shift = std::min(wanted, longest);
            uint64_t const moved = goes_left   ? whole << shift
                                   : is_signed ? uint64_t(int64_t(whole) >> shift)
                                               : whole >> shift;
            return uint32_t(moved >> (keeps_high ? 32 : 0));
        };
        warp.write(target, each(shifted, warp.bits(low), warp.bits(by), warp.bits(high)));
    };
}

// Any function of three bits, given as its truth table.
uint32_t look_up(unsigned table, uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
#pragma GCC unroll 8
    for (unsigned row = 0; row < 8; ++row) {
        uint32_t const matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        result |= matches & -(table >> row & 1);
    }
    return result;
}

Action logic(Text& text) {
    text.take_one_of({"LUT"});
    Operand const is_nonzero = text.predicate_or(true), target = text.operand();
    Operand const a = text.operand(), b = text.operand(), c = text.operand();
    unsigned const table = text.operand().value;
    Operand const otherwise = text.operand();
    return [=](Warp& warp) {
        Words const results = each([=](auto x, auto y, auto z) { return look_up(table, x, y, z); },
                                   warp.read(a), warp.read(b), warp.read(c));
        warp.write(target, results);
        if (is_nonzero.index == ALWAYS) return;
        warp.set(is_nonzero, where([](uint32_t x) { return x; }, results) | warp.holds(otherwise));
    };
}

Action predicate_logic(Text& text) {
    text.take_one_of({"LUT"});
    Operand const first = text.operand(), second = text.operand();
    Operand const a = text.operand(), b = text.operand(), c = text.operand();
    text.expect(a.kind == Operand::PREDICATE && b.kind == a.kind && c.kind == a.kind);
    unsigned const first_table = text.operand().value, second_table = text.operand().value;
    return [=](Warp& warp) {
        Mask const x = warp.holds(a), y = warp.holds(b), z = warp.holds(c);
        warp.set(first, look_up(first_table, x, y, z));
        warp.set(second, look_up(second_table, x, y, z));
    };
}

// With EX, these are the high words, and a last predicate has the verdict on the low ones.
Action compare_integers(Text& text) {
    unsigned const outcomes = take_comparison(text);
    bool const is_unsigned = text.take("U32"), is_extended = text.take("EX");
    Verdict const verdict(text);
    Operand const a = text.operand(), b = text.operand(), with = text.operand();
    Operand const on_low = is_extended ? text.operand() : Operand{};
    return [=](Warp& warp) {
        Mask result = is_unsigned ? compare(outcomes, warp.read(a), warp.read(b))
                                  : compare(outcomes, warp.read<int32_t>(a), warp.read<int32_t>(b));
        if (is_extended) {
            Mask const ties = compare(EQUAL, warp.read(a), warp.read(b));
            result = (result & ~ties) | (warp.holds(on_low) & ties);
        }
        verdict.set(warp, result, with);
    };
}

// The lesser of a (+ addend) and b where the predicate holds, and otherwise the greater.
template <bool ADDS>
Action extreme(Text& text) {
    bool const is_unsigned = text.take("U32");
    Operand const target = text.operand(), a = text.operand();
    Operand const addend = ADDS ? text.operand() : Operand{};
    Operand const b = text.operand(), wants_lesser = text.operand();
    return [=](Warp& warp) {
        auto const chosen = [=](uint32_t x, uint32_t more, uint32_t y, bool takes_lesser) {
            x += more;
            return (is_unsigned ? x < y : int32_t(x) < int32_t(y)) == takes_lesser ? x : y;
        };
        warp.write(target, each(chosen, warp.read(a), warp.read(addend), warp.read(b),
                                warp.flags(wants_lesser)));
    };
}

Action absolute(Text& text) {
    Operand const target = text.operand(), a = text.operand();
    return [=](Warp& warp) {
        warp.write(target, each([](uint32_t x) { return int32_t(x) < 0 ? -x : x; }, warp.read(a)));
    };
}

// Each digit of the selector picks a byte of high:low, or with 8 added, that byte's sign.
Action permute_bytes(Text& text) {
    Operand const target = text.operand(), low = text.operand(), selector = text.operand();
    Operand const high = text.operand();
    return [=](Warp& warp) {
        auto const picked = [](uint64_t lower, uint32_t digits, uint64_t upper) {
            uint32_t result = 0;
            for (unsigned place = 0; place < 4; ++place, digits >>= 4) {
                uint32_t const byte = (upper << 32 | lower) >> 8 * (digits & 7) & 0xff;
                result |= (digits & 8 ? (byte >> 7) * 0xff : byte) << 8 * place;
            }
            return result;
        };
        warp.write(target, each(picked, warp.bits(low), warp.bits(selector), warp.bits(high)));
    };
}

// The two halves of a, or its four bytes, times as many bytes of b, added to c.
Action dot_product(Text& text) {
    unsigned const terms = text.take_one_of({"2A", "4A"}) ? 4 : 2, width = 32 / terms;
    text.take_one_of({terms == 2 ? "U16" : "U8"}), text.take_one_of({"U8"});
    unsigned const skipped = terms == 2 ? 16 * text.take_one_of({"LO", "HI"}) : 0;
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    Operand const c = text.operand();
    return [=](Warp& warp) {
        auto const dot = [=](uint32_t x, uint32_t y, uint32_t sum) {
            for (unsigned at = 0; at < terms; ++at)
                sum += (x >> width * at) % (1 << width) * (y >> (skipped + 8 * at) & 0xff);
            return sum;
        };
        warp.write(target, each(dot, warp.bits(a), warp.bits(b), warp.read(c)));
    };
}

// The predicates that a mask names replace those bits of a register.
Action save_predicates(Text& text) {
    Operand const target = text.operand();
    text.expect(text.word() == "PR");
    Operand const rest = text.operand();
    uint32_t const chosen = text.operand().value;
    return [=](Warp& warp) {
        Words values = each([=](uint32_t x) { return x & ~chosen; }, warp.bits(rest));
        for_lanes(chosen, [&](unsigned index) {
            values = each([=](uint32_t x, uint32_t flag) { return x | flag << index; }, values,
                          warp.flags({Operand::PREDICATE, index}));
        });
        warp.write(target, values);
    };
}

}  // namespace

Opcodes integer_opcodes() {
    return {
        {"MOV", {MOVE, move}},
        {"R2UR", {UNIFORM, move}},
        {"CS2R", {MOVE, clear_pair}},
        {"S2R", {UNIFORM, read_special}},
        {"S2UR", {UNIFORM, read_special}},
        {"SEL", {INTEGER, select}},
        {"VIADD", {INTEGER, add_two}},
        {"IADD3", {INTEGER, add_three}},
        {"IMAD", {INTEGER, multiply_add}},
        {"LEA", {INTEGER, shift_add}},
        {"SHF", {INTEGER, funnel_shift}},
        {"LOP3", {INTEGER, logic}},
        {"PLOP3", {INTEGER, predicate_logic}},
        {"ISETP", {INTEGER, compare_integers}},
        {"VIMNMX", {INTEGER, extreme<false>}},
        {"VIADDMNMX", {INTEGER, extreme<true>}},
        {"IABS", {INTEGER, absolute}},
        {"PRMT", {INTEGER, permute_bytes}},
        {"IDP", {INTEGER, dot_product}},
        {"P2R", {INTEGER, save_predicates}},
    };
}

}  // namespace stand_in::machine
