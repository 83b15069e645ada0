// A kernel, decoded.

#pragma once

#include "machine.hpp"
#include "warp.hpp"

namespace stand_in::machine {

// In constant bank 0, the parameters follow what the driver says of the launch.
constexpr size_t PARAMETER_OFFSET = 0x210;

struct Instruction {
    Operand guard;
    Class kind;
    Action action;
};

struct Function {
    std::string name;
    unsigned registers;
    std::vector<Instruction> code;
    std::map<unsigned, std::vector<char>> constant_banks;
};

}  // namespace stand_in::machine
