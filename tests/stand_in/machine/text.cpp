#include "text.hpp"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "../device.hpp"

namespace stand_in::machine {
namespace {

std::vector<std::string> split(std::string const& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) {
        if (!part.empty()) parts.push_back(part);
    }
    return parts;
}

bool remove(std::string& text, char const* part) {
    size_t const at = text.find(part);
    if (at != std::string::npos) text.erase(at, std::strlen(part));
    return at != std::string::npos;
}

bool is_hex(std::string const& word) {
    return word.rfind("0x", 0) == 0 || word.rfind("-0x", 0) == 0;
}

// What stands in the last pair of brackets, cut at each plus.
std::vector<std::string> summands(std::string const& word) {
    size_t const open = word.rfind('[');
    return split(word.substr(open + 1, word.size() - open - 2), '+');
}

}  // namespace

// A line is as `/*0050*/ @!P0 FMUL.FTZ R1, R2, 0.5 ; /* 0x3f00000002018820 */`.
Text::Text(std::string const& whole, Labels const& labels) : labels(labels) {
    size_t const begin = whole.find_first_not_of(' ', whole.find("*/") + 2);
    line = whole.substr(begin, std::min(whole.find(';'), whole.find("(*")) - begin);
    // The text of a floating-point number hides the bits of a NaN, and the encoding has them.
    immediate_bits = std::stoull(whole.substr(whole.rfind("0x")), nullptr, 16) >> 32;

    std::string spaced = line;
    std::replace(spaced.begin(), spaced.end(), ',', ' ');
    for (auto& each : split(spaced, ' ')) words.push_back(each);
    if (words.front()[0] == '@') guard = parse(word().substr(1));
    modifiers = split(word(), '.');
    opcode = modifiers.front();
    modifiers.erase(modifiers.begin());
}

void Text::expect(bool holds) const {
    if (!holds) throw Refusal{CUDA_ERROR_ILLEGAL_INSTRUCTION, "an unknown instruction: " + line};
}

bool Text::take(char const* modifier) {
    auto const found = std::find(modifiers.begin(), modifiers.end(), modifier);
    if (found == modifiers.end()) return false;
    modifiers.erase(found);
    return true;
}

void Text::ignore(std::initializer_list<char const*> harmless) {
    for (char const* modifier : harmless) take(modifier);
}

unsigned Text::take_one_of(std::initializer_list<char const*> choices) {
    auto const found =
        std::find_if(choices.begin(), choices.end(), [&](auto choice) { return take(choice); });
    expect(found != choices.end());
    return found - choices.begin();
}

std::string Text::word() {
    expect(!words.empty());
    std::string const first = words.front();
    words.pop_front();
    return first;
}

Operand Text::operand() { return parse(word()); }

Operand Text::predicate_or(bool fallback) {
    bool const is_next = !words.empty() && words.front()[0] != '`' &&
                         parse(words.front()).kind == Operand::PREDICATE;
    return is_next ? operand() : Operand::truth(fallback);
}

Address Text::address() {
    Address address;
    for (std::string term : summands(word())) {
        if (is_hex(term)) {
            address.offset += std::stoll(term, nullptr, 16);
            continue;
        }
        // A uniform register beside a 32-bit offset holds a 64-bit base.
        bool const follows_offset = !address.terms.empty() && line.find(".U32+") != line.npos;
        bool const is_wide = remove(term, ".64") || follows_offset;
        remove(term, ".U32");
        unsigned const scale = remove(term, ".X4") ? 4 : remove(term, ".X8") ? 8 : 1;
        address.terms.push_back({parse(term), is_wide, scale});
    }
    return address;
}

unsigned Text::label() {
    std::string const quoted = word();
    auto const found = labels.find(quoted.substr(2, quoted.size() - 3));
    expect(found != labels.end());
    return found->second;
}

Operand Text::parse(std::string word) const {
    Operand operand;
    if (is_hex(word)) {
        operand.value = std::stoll(word, nullptr, 16);
        return operand;
    }
    size_t const first = word.find_first_not_of("+-");
    if (std::isdigit(word[first]) || word.substr(first) == "INF" || word.substr(first) == "QNAN") {
        operand.value = immediate_bits, operand.is_float = true;
        return operand;
    }

    remove(word, ".reuse"), remove(word, ".H0_H0");
    operand.is_high_half = remove(word, ".H1_H1");
    operand.is_negated = word[0] == '-' && remove(word, "-");
    operand.is_inverted = remove(word, "~") || remove(word, "!");
    operand.is_absolute = remove(word, "|") && remove(word, "|");
    if (word.rfind("c[", 0) == 0) {
        operand.kind = Operand::CONSTANT;
        operand.index = std::stoi(word.substr(2), nullptr, 16);
        for (auto const& term : summands(word)) {
            Operand const part = parse(term);
            operand.value += part.value;
            if (part.kind == Operand::REGISTER) operand.offset_register = part.index;
        }
        return operand;
    }
    if (word == "RZ" || word == "URZ" || word == "SRZ") return operand;

    bool const is_uniform = word[0] == 'U' && remove(word, "U");
    operand.kind = word[0] == 'P' ? Operand::PREDICATE : Operand::REGISTER;
    if (word == "PT") {
        operand.index = ALWAYS;
        return operand;
    }
    expect((word[0] == 'P' || word[0] == 'R') && word.size() > 1 &&
           word.find_first_not_of("0123456789", 1) == word.npos);
    unsigned const first_uniform = word[0] == 'P' ? FIRST_UNIFORM_PREDICATE : FIRST_UNIFORM;
    operand.index = std::stoi(word.substr(1)) + (is_uniform ? first_uniform : 0);
    return operand;
}

}  // namespace stand_in::machine
