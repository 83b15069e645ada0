// Loads and stores, each checked for its bounds and alignment, and in shared memory for races.

#include "../races.hpp"
#include "warp.hpp"

namespace stand_in::machine {
namespace {

// The system keeps the start of a block's window for itself.
constexpr uint32_t FIRST_SHARED_ADDRESS = 1024;

enum Space { GLOBAL, SHARED, LOCAL };

unsigned take_size_bytes(Text& text) {
    return text.take("128") ? 16 : text.take("64") ? 8 : text.take("U16") ? 2 : 4;
}

Lanes<uint64_t> addresses(Warp const& warp, Address const& address) {
    Lanes<uint64_t> sums;
    sums.fill(address.offset);
    for (auto const& term : address.terms) {
        auto const add = [&](uint64_t sum, uint64_t value) { return sum + value * term.scale; };
        sums = term.is_wide ? each(add, sums, warp.wide_bits(term.source))
                            : each(add, sums, warp.bits(term.source));
    }
    return sums;
}

// Where each active lane's bytes are on the host.
template <Space SPACE>
Lanes<char*> locate(Warp& warp, Address const& address, unsigned size, bool is_write) {
    Block& block = *warp.block;
    Lanes<uint64_t> const given = addresses(warp, address);
    Lanes<char*> places;
    Places touched{{}, size};
    Range allocation{};
    for_lanes(warp.active, [&](unsigned lane) {
        require((given[lane] & (size - 1)) == 0, CUDA_ERROR_MISALIGNED_ADDRESS,
                "a misaligned access");
        if constexpr (SPACE == GLOBAL) {
            places[lane] = reinterpret_cast<char*>(given[lane]);
            if (!allocation.holds(places[lane], size))
                allocation = check_memory(block.context, places[lane], size);
        } else if constexpr (SPACE == SHARED) {
            uint32_t const offset = given[lane] - FIRST_SHARED_ADDRESS;
            races.touch(warp.first_thread + lane, offset, size, is_write);
            places[lane] = &block.shared[offset];
        } else {
            uint32_t const offset = given[lane];
            require(offset < Warp::LOCAL_BYTES, CUDA_ERROR_ILLEGAL_ADDRESS,
                    "the stack is too small");
            warp.local.resize(WARP * Warp::LOCAL_BYTES);
            places[lane] = &warp.local[lane * Warp::LOCAL_BYTES + offset];
        }
        touched.addresses[lane] = given[lane];
    });
    if (block.counts && SPACE == GLOBAL) block.counts->add_global(touched, allocation, is_write);
    if (block.counts && SPACE == SHARED) block.counts->add_shared(touched);
    return places;
}

template <Space SPACE>
Action load(Text& text) {
    text.ignore({"E", "CONSTANT", "LU"});
    unsigned const size = take_size_bytes(text);
    Operand const target = text.operand();
    Address const address = text.address();
    return [=](Warp& warp) {
        Lanes<char*> const places = locate<SPACE>(warp, address, size, false);
        for (unsigned part = 0; 4 * part < size; ++part) {
            Lanes<uint32_t> words{};
            for_lanes(warp.active, [&](unsigned lane) {
                if (size == 2) std::memcpy(&words[lane], places[lane], 2);
                if (size > 2) std::memcpy(&words[lane], places[lane] + 4 * part, 4);
            });
            warp.write(target, words, part);
        }
    };
}

template <Space SPACE>
Action store(Text& text) {
    text.ignore({"E"});
    unsigned const size = take_size_bytes(text);
    Address const address = text.address();
    Operand const source = text.operand();
    return [=](Warp& warp) {
        Lanes<char*> const places = locate<SPACE>(warp, address, size, true);
        for (unsigned part = 0; 4 * part < size; ++part) {
            Lanes<uint32_t> const words = warp.bits(source, part);
            for_lanes(warp.active, [&](unsigned lane) {
                if (size == 2) std::memcpy(places[lane], &words[lane], 2);
                if (size > 2) std::memcpy(places[lane] + 4 * part, &words[lane], 4);
            });
        }
    };
}

Action load_constant(Text& text) {
    bool const is_wide = text.take("64");
    Operand const target = text.operand(), source = text.operand();
    return [=](Warp& warp) {
        is_wide ? warp.write(target, warp.wide_bits(source))
                : warp.write(target, warp.bits(source));
    };
}

}  // namespace

Opcodes memory_opcodes() {
    return {
        {"LDG", {GLOBAL_LOAD, load<GLOBAL>}}, {"STG", {GLOBAL_STORE, store<GLOBAL>}},
        {"LDS", {SHARED_LOAD, load<SHARED>}}, {"STS", {SHARED_STORE, store<SHARED>}},
        {"LDL", {SPILL, load<LOCAL>}},        {"STL", {SPILL, store<LOCAL>}},
        {"LDC", {UNIFORM, load_constant}},
    };
}

}  // namespace stand_in::machine
