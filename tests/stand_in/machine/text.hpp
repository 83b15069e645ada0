// One instruction as nvdisasm prints it, and its operands.

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace stand_in::machine {

// Uniform registers and predicates are numbered after the threads' own.
constexpr unsigned FIRST_UNIFORM = 256, REGISTERS = FIRST_UNIFORM + 64;
constexpr unsigned FIRST_UNIFORM_PREDICATE = 8, PREDICATES = 16, ALWAYS = 7;

struct Operand {
    enum Kind { NUMBER, REGISTER, PREDICATE, CONSTANT } kind = NUMBER;
    unsigned index = 0;  // of the register, the predicate or the constant bank
    int64_t value = 0;   // the number, or the offset in the bank
    int offset_register = -1;
    bool is_negated = false, is_inverted = false, is_absolute = false;
    bool is_float = false, is_high_half = false;

    static Operand truth(bool holds) {
        Operand operand{PREDICATE, ALWAYS};
        operand.is_inverted = !holds;
        return operand;
    }
};

// The sum of some registers and an offset.
struct Address {
    struct Term {
        Operand source;
        bool is_wide;
        unsigned scale;
    };
    std::vector<Term> terms;
    int64_t offset = 0;
};

// The number of the instruction that follows each label.
using Labels = std::map<std::string, unsigned>;

// A decoder takes what it understands. Whatever is left makes the instruction an unknown one.
class Text {
public:
    Text(std::string const& line, Labels const& labels);

    Operand guard = Operand::truth(true);
    std::string opcode;

    bool take(char const* modifier);
    bool is_next(char const* modifier) const {
        return !modifiers.empty() && modifiers[0] == modifier;
    }
    // For modifiers that change nothing here, such as hints to the caches.
    void ignore(std::initializer_list<char const*> modifiers);
    // The position of the one that is present.
    unsigned take_one_of(std::initializer_list<char const*> modifiers);

    std::string word();
    Operand operand();
    // The next operand if it is a predicate, and otherwise a constant one.
    Operand predicate_or(bool fallback);
    Address address();
    unsigned label();

    void expect(bool holds) const;
    void expect_end() const { expect(modifiers.empty() && words.empty()); }

private:
    Operand parse(std::string word) const;

    std::string line;
    Labels const& labels;
    std::vector<std::string> modifiers;
    std::deque<std::string> words;
    uint32_t immediate_bits;
};

}  // namespace stand_in::machine
