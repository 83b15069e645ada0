// What one launch did. scripts/count-instructions reads it.

#pragma once

#include <array>
#include <map>
#include <ostream>

#include "../device.hpp"

namespace stand_in::machine {

// UNIFORM is what is the same for a whole warp, or comes from outside it, such as a parameter.
enum Class {
    FLOAT,
    INTEGER,
    MOVE,
    UNIFORM,
    CONTROL,
    SHARED_LOAD,
    SHARED_STORE,
    GLOBAL_LOAD,
    GLOBAL_STORE,
    SPILL,
    CLASSES,
};

// One access by a warp. An idle lane has the address 0.
struct Places {
    std::array<uint64_t, 32> addresses;
    unsigned size_bytes;
};

class Counts {
public:
    // An instruction counts once for a warp, however few of its lanes take part.
    void add_instruction(Class kind) { ++instructions[kind]; }
    void add_shared(Places const& places);
    void add_global(Places places, Range allocation, bool is_write);

    // As members of a JSON object. The traffic is listed by the parameter's words that are
    // addresses.
    void print(std::ostream& out, std::vector<char> const& parameter) const;

private:
    struct Traffic {
        char const* end;
        // Of loads, and of stores.
        uint64_t bytes[2], sectors[2];
    };

    uint64_t instructions[CLASSES] = {};
    uint64_t wavefronts = 0, fewest_wavefronts = 0;
    std::map<char const*, Traffic> traffic;
};

}  // namespace stand_in::machine
