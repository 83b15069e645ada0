// The instructions on floating-point numbers.

#include <cfenv>
#include <cmath>

#include "warp.hpp"

namespace stand_in::machine {
namespace {

// Runs `action` in the instruction's rounding mode.
Action rounded(Text& text, Action action) {
    int const mode = text.take("RM")   ? FE_DOWNWARD
                     : text.take("RP") ? FE_UPWARD
                     : text.take("RZ") ? FE_TOWARDZERO
                                       : FE_TONEAREST;
    if (mode == FE_TONEAREST) return action;
    return [=](Warp& warp) {
        std::fesetround(mode);
        action(warp);
        std::fesetround(FE_TONEAREST);
    };
}

// With FTZ, subnormal numbers count as zeros.
template <class Real>
Lanes<Real> flushed(bool flushes, Lanes<Real> const& values) {
    auto const flush = [](Real x) { return std::fpclassify(x) == FP_SUBNORMAL ? x * 0 : x; };
    return flushes ? each(flush, values) : values;
}

template <class Real, class Operation>
Action binary(Text& text) {
    bool const flushes = text.take("FTZ");
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    return rounded(text, [=](Warp& warp) {
        auto const source = [&](Operand const& x) { return flushed(flushes, warp.read<Real>(x)); };
        warp.write(target, flushed(flushes, each(Operation{}, source(a), source(b))));
    });
}

template <class Real>
Action fused(Text& text) {
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    Operand const c = text.operand();
    return rounded(text, [=](Warp& warp) {
        warp.write(target, each([](Real x, Real y, Real z) { return std::fma(x, y, z); },
                                warp.read<Real>(a), warp.read<Real>(b), warp.read<Real>(c)));
    });
}

Action select(Text& text) {
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    Operand const takes_a = text.operand();
    return [=](Warp& warp) {
        warp.write(target, each([](float x, float y, uint32_t is_x) { return is_x ? x : y; },
                                warp.read<float>(a), warp.read<float>(b), warp.flags(takes_a)));
    };
}

template <class Real>
Action compare_reals(Text& text) {
    unsigned const outcomes = take_comparison(text);
    bool const flushes = text.take("FTZ");
    Verdict const verdict(text);
    Operand const a = text.operand(), b = text.operand(), with = text.operand();
    return [=](Warp& warp) {
        auto const source = [&](Operand const& x) { return flushed(flushes, warp.read<Real>(x)); };
        verdict.set(warp, compare(outcomes, source(a), source(b)), with);
    };
}

template <class From, class Function>
Action unary(Text& text, Function function) {
    Operand const target = text.operand(), a = text.operand();
    return rounded(text,
                   [=](Warp& warp) { warp.write(target, each(function, warp.read<From>(a))); });
}

// From the upper word of a float64 to that of the result.
template <class Function>
Action on_upper_word(Text& text, Function function) {
    return unary<uint32_t>(text, [=](uint64_t high) {
        return uint32_t(same_bits<uint64_t>(function(same_bits<double>(high << 32))) >> 32);
    });
}

// The hardware only approximates these, and the compiler's code refines whatever it is given.
Action special_function(Text& text) {
    auto const reciprocal = [](auto x) { return 1 / x; };
    auto const reciprocal_root = [](auto x) { return 1 / std::sqrt(x); };
    switch (text.take_one_of({"RCP", "RSQ", "RCP64H", "RSQ64H"})) {
        case 0: return unary<float>(text, reciprocal);
        case 1: return unary<float>(text, reciprocal_root);
        case 2: return on_upper_word(text, reciprocal);
        default: return on_upper_word(text, reciprocal_root);
    }
}

// Whether a quotient needs the slow path. That path is right for all, so this asks for it freely.
Action check_division(Text& text) {
    Operand const target = text.operand(), a = text.operand(), b = text.operand();
    return [=](Warp& warp) {
        auto const is_far = [](float x) {
            return !(std::abs(x) > 0x1p-50 && std::abs(x) < 0x1p50);
        };
        warp.set(target, where(is_far, warp.read<float>(a)) | where(is_far, warp.read<float>(b)));
    };
}

template <class From>
Action to_float(Text& text) {
    return unary<From>(text, [](From x) { return float(x); });
}

Action from_integer(Text& text) {
    text.ignore({"F32", "S32"});
    return text.take("U64")   ? to_float<uint64_t>(text)
           : text.take("U32") ? to_float<uint32_t>(text)
                              : to_float<int32_t>(text);
}

template <class To>
To saturated(float x) {
    constexpr To MAX = std::numeric_limits<To>::max();
    return !(x > 0) ? 0 : x >= float(MAX) ? MAX : To(x);
}

Action to_integer(Text& text) {
    text.take_one_of({"TRUNC"});
    text.ignore({"FTZ", "NTZ"});
    return text.take_one_of({"U32", "U64"}) ? unary<float>(text, saturated<uint64_t>)
                                            : unary<float>(text, saturated<uint32_t>);
}

// The modifiers are the target's type, and then the source's.
Action change_width(Text& text) {
    bool const widens = text.is_next("F64");
    text.take_one_of({"F32"}), text.take_one_of({"F64"});
    return widens ? unary<float>(text, [](float x) { return double(x); }) : to_float<double>(text);
}

uint32_t half_bits(float x) { return same_bits<uint16_t>(_Float16(x)); }

uint32_t bfloat_bits(float x) {
    uint32_t const bits = same_bits<uint32_t>(x), kept = bits >> 16, lost = bits & 0xffff;
    return x != x ? 0x7fff : kept + (lost > 0x8000 || (lost == 0x8000 && kept % 2 == 1));
}

Action pack_pair(Text& text) {
    auto const narrow = text.take_one_of({"F16", "BF16"}) ? bfloat_bits : half_bits;
    text.take_one_of({"F32"}), text.take_one_of({"PACK_AB"});
    Operand const target = text.operand(), high = text.operand(), low = text.operand();
    return [=](Warp& warp) {
        warp.write(target, each([=](float x, float y) { return narrow(x) << 16 | narrow(y); },
                                warp.read<float>(high), warp.read<float>(low)));
    };
}

// The compiler widens a float16 by adding it to -0.
Action widen_half(Text& text) {
    text.take_one_of({"F32"});
    Operand const target = text.operand();
    text.expect(text.word() == "-RZ");
    Operand const a = text.operand();
    text.expect(!a.is_negated && !a.is_absolute);
    return [=](Warp& warp) {
        auto const widened = [=](uint32_t pair) {
            return float(same_bits<_Float16>(uint16_t(a.is_high_half ? pair >> 16 : pair)));
        };
        warp.write(target, each(widened, warp.bits(a)));
    };
}

// The compiler loads a constant as -0 * 0 plus a pair of float16, to spread work over the units.
Action move_halves(Text& text) {
    text.ignore({"MMA"});
    Operand const target = text.operand();
    text.expect(text.word() == "-RZ" && text.word() == "RZ");
    Operand const both = text.operand();
    text.expect(both.is_float && text.operand().is_float);
    return [=](Warp& warp) { warp.write(target, warp.bits(both)); };
}

}  // namespace

Opcodes float_opcodes() {
    return {
        {"FADD", {FLOAT, binary<float, std::plus<>>}},
        {"FMUL", {FLOAT, binary<float, std::multiplies<>>}},
        {"FFMA", {FLOAT, fused<float>}},
        {"DADD", {FLOAT, binary<double, std::plus<>>}},
        {"DMUL", {FLOAT, binary<double, std::multiplies<>>}},
        {"DFMA", {FLOAT, fused<double>}},
        {"FSEL", {INTEGER, select}},
        {"FSETP", {FLOAT, compare_reals<float>}},
        {"DSETP", {FLOAT, compare_reals<double>}},
        {"MUFU", {FLOAT, special_function}},
        {"FCHK", {FLOAT, check_division}},
        {"I2F", {FLOAT, from_integer}},
        {"I2FP", {FLOAT, from_integer}},
        {"F2I", {FLOAT, to_integer}},
        {"F2F", {FLOAT, change_width}},
        {"F2FP", {FLOAT, pack_pair}},
        {"HADD2", {FLOAT, widen_half}},
        {"HFMA2", {MOVE, move_halves}},
    };
}

}  // namespace stand_in::machine
