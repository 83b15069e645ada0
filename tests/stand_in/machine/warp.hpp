// The state that instructions work on: that of 32 threads, and that of their block.

#pragma once

#include <array>
#include <cstring>

#include "../device.hpp"
#include "counts.hpp"
#include "text.hpp"

namespace stand_in::machine {

constexpr unsigned WARP = 32;

// One bit for each thread.
using Mask = uint32_t;
constexpr Mask EVERY_LANE = ~0u;

// One value for each thread.
template <class Value>
using Lanes = std::array<Value, WARP>;

// Applies a function of single values to each lane.
template <class Function, class... Values>
auto each(Function function, Lanes<Values> const&... sources) {
    Lanes<decltype(function(sources[0]...))> results;
    for (unsigned lane = 0; lane < WARP; ++lane) results[lane] = function(sources[lane]...);
    return results;
}

template <class Body>
void for_lanes(Mask lanes, Body body) {
    for (; lanes != 0; lanes &= lanes - 1) body(unsigned(__builtin_ctz(lanes)));
}

template <class To, class From>
To same_bits(From const& from) {
    return __builtin_bit_cast(To, from);
}

constexpr Lanes<Mask> LANE_BITS = [] {
    Lanes<Mask> bits{};
    for (unsigned lane = 0; lane < WARP; ++lane) bits[lane] = 1u << lane;
    return bits;
}();

struct Block {
    CUcontext context;
    unsigned index;
    std::map<unsigned, std::vector<char>> constant_banks;
    std::vector<char> shared;
    Counts* counts;  // null unless they are wanted
};

struct Warp {
    // Of a convergence barrier: the lanes that are to meet there, and those that have come.
    struct Meeting {
        Mask expected, waiting;
    };
    // Each thread's stack, for spills.
    static constexpr unsigned LOCAL_BYTES = 4096;

    Block* block;
    unsigned first_thread;
    // A uniform register has the same value in every lane.
    Lanes<uint32_t> registers[REGISTERS];
    Mask predicates[PREDICATES];
    std::vector<char> local;

    Mask alive, at_barrier;
    Meeting meetings[17];  // B0 to B15, and then that of WARPSYNC
    // Where each lane goes on. It is kept current only at the instructions that steer.
    Lanes<unsigned> next;
    // The lanes that the current instruction acts on.
    Mask active;

    // The bits of a register, a number or a constant, or those of the `part`th word after it.
    Lanes<uint32_t> bits(Operand const& source, unsigned part = 0) const {
        if (source.kind == Operand::REGISTER) return registers[source.index + part];
        Lanes<uint32_t> values;
        if (source.kind == Operand::NUMBER) {
            values.fill(part < 2 ? uint32_t(source.value >> 32 * part) : 0);
        } else if (source.offset_register < 0) {
            values.fill(constant(source.index, source.value + 4 * part));
        } else {
            values.fill(0);
            for_lanes(active, [&](unsigned lane) {
                uint32_t const offset = registers[source.offset_register][lane] + source.value;
                values[lane] = constant(source.index, offset + 4 * part);
            });
        }
        return values;
    }

    Lanes<uint64_t> wide_bits(Operand const& source) const {
        // An instruction holds only the high half of a double.
        if (source.is_float) return each([](uint64_t high) { return high << 32; }, bits(source));
        return each([](uint64_t low, uint64_t high) { return high << 32 | low; }, bits(source),
                    bits(source, 1));
    }

    // The value as an integer or a floating-point type, with the operand's -, ~ and || applied.
    template <class Value = uint32_t>
    Lanes<Value> read(Operand const& source) const {
        using Bits = std::conditional_t<sizeof(Value) == 8, uint64_t, uint32_t>;
        Lanes<Bits> raw;
        if constexpr (sizeof(Value) == 8) raw = wide_bits(source);
        if constexpr (sizeof(Value) == 4) raw = bits(source);
        if constexpr (std::is_floating_point_v<Value>) {
            constexpr Bits SIGN = Bits(1) << (8 * sizeof(Bits) - 1);
            Bits const kept = source.is_absolute ? ~SIGN : ~Bits(0);
            Bits const flipped = source.is_negated ? SIGN : 0;
            return each([=](Bits x) { return same_bits<Value>((x & kept) ^ flipped); }, raw);
        } else {
            Bits const flipped = source.is_negated || source.is_inverted ? ~Bits(0) : 0;
            Bits const one = source.is_negated;
            return each([=](Bits x) { return Value((x ^ flipped) + one); }, raw);
        }
    }

    Mask holds(Operand const& predicate) const {
        return predicate.is_inverted ? ~predicates[predicate.index] : predicates[predicate.index];
    }

    // 1 where the predicate holds, and 0 elsewhere.
    Lanes<uint32_t> flags(Operand const& predicate) const {
        Mask const mask = holds(predicate);
        return each([=](Mask bit) { return uint32_t((mask & bit) != 0); }, LANE_BITS);
    }

    template <class Value>
    void write(Operand const& target, Lanes<Value> const& values, unsigned part = 0) {
        if constexpr (sizeof(Value) == 8) {
            write(target, each([](Value x) { return uint32_t(same_bits<uint64_t>(x)); }, values));
            auto const high = [](Value x) { return uint32_t(same_bits<uint64_t>(x) >> 32); };
            write(target, each(high, values), 1);
        } else if (target.kind == Operand::REGISTER) {
            Lanes<uint32_t>& stored = registers[target.index + part];
            if (target.index >= FIRST_UNIFORM) {
                stored.fill(same_bits<uint32_t>(values[__builtin_ctz(active)]));
            } else if (active == EVERY_LANE) {
                stored = same_bits<Lanes<uint32_t>>(values);
            } else {
                for_lanes(active,
                          [&](unsigned at) { stored[at] = same_bits<uint32_t>(values[at]); });
            }
        }
    }

    void set(Operand const& predicate, Mask values) {
        if (predicate.index == ALWAYS) return;
        Mask const changed = predicate.index >= FIRST_UNIFORM_PREDICATE ? EVERY_LANE : active;
        Mask& stored = predicates[predicate.index];
        stored = (stored & ~changed) | (values & changed);
    }

private:
    uint32_t constant(unsigned bank, size_t offset) const {
        auto const& bytes = block->constant_banks[bank];
        require(offset + 4 <= bytes.size(), CUDA_ERROR_ILLEGAL_ADDRESS,
                "a read outside a constant bank");
        uint32_t value;
        std::memcpy(&value, &bytes[offset], 4);
        return value;
    }
};

// The lanes where `test` holds.
template <class Test, class... Values>
Mask where(Test test, Lanes<Values> const&... sources) {
    Mask mask = 0;
    for (unsigned lane = 0; lane < WARP; ++lane)
        mask |= test(sources[lane]...) ? LANE_BITS[lane] : 0;
    return mask;
}

// What an instruction does to the active lanes, of which there is at least one.
using Action = std::function<void(Warp&)>;

struct Opcode {
    Class kind;
    Action (*decode)(Text&);
};

// By their names. Each of these has a file of its own.
using Opcodes = std::map<std::string, Opcode>;
Opcodes integer_opcodes(), float_opcodes(), memory_opcodes(), control_opcodes();

// How a comparison of either kind ends: `target, other = result op with, !result op with`.
struct Verdict {
    explicit Verdict(Text& text)
        : is_or(text.take_one_of({"AND", "OR"})), target(text.operand()), other(text.operand()) {}

    void set(Warp& warp, Mask result, Operand const& with) const {
        Mask const given = warp.holds(with);
        warp.set(target, is_or ? result | given : result & given);
        warp.set(other, is_or ? ~result | given : ~result & given);
    }

    bool is_or;
    Operand target, other;
};

// A comparison is the set of outcomes for which it holds.
enum Outcome : unsigned { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

inline unsigned take_comparison(Text& text) {
    return 1 + text.take_one_of({"LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU",
                                 "LEU", "GTU", "NEU", "GEU"});
}

template <class Value>
Mask compare(unsigned outcomes, Lanes<Value> const& left, Lanes<Value> const& right) {
    auto const holds = [=](Value a, Value b) {
        return (outcomes & (a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED)) != 0;
    };
    return where(holds, left, right);
}

}  // namespace stand_in::machine
