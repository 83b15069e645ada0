// Runs blocks: each warp in turn, from one barrier to the next.

#include <algorithm>
#include <fstream>

#include "../races.hpp"
#include "function.hpp"

namespace stand_in::machine {
namespace {

constexpr unsigned REGISTERS_OF_A_BLOCK = 65536;

void start(Warp& warp, Block& block, unsigned first_thread, unsigned threads, unsigned registers) {
    warp.block = &block, warp.first_thread = first_thread;
    // NaN as a number, and far from any memory as an address.
    std::memset(warp.registers, 0xff, registers * sizeof warp.registers[0]);
    std::fill(std::begin(warp.predicates), std::end(warp.predicates), EVERY_LANE);
    std::fill(std::begin(warp.meetings), std::end(warp.meetings), Warp::Meeting{});
    warp.alive = threads >= WARP ? EVERY_LANE : (1u << threads) - 1;
    warp.at_barrier = 0;
    warp.next.fill(0);
}

// Runs lanes that are at the same place, up to and including an instruction that steers.
void run_together(Function const& function, Warp& warp, Mask lanes, unsigned at) {
    for (bool steers = false; !steers; ++at) {
        require(at < function.code.size(), CUDA_ERROR_INVALID_PC, "a jump out of the kernel");
        Instruction const& instruction = function.code[at];
        if (warp.block->counts) warp.block->counts->add_instruction(instruction.kind);
        steers = instruction.kind == CONTROL;
        if (steers) for_lanes(lanes, [&](unsigned lane) { warp.next[lane] = at + 1; });
        warp.active = lanes & warp.holds(instruction.guard);
        if (warp.active != 0) instruction.action(warp);
    }
}

// The lanes that wait for nothing, once each meeting that is complete has ended.
Mask free_lanes(Warp& warp) {
    Mask lanes = warp.alive & ~warp.at_barrier;
    for (auto& [expected, waiting] : warp.meetings) {
        if ((expected & warp.alive & ~waiting) == 0) waiting = 0;
        lanes &= ~waiting;
    }
    return lanes;
}

// Where lanes have parted, those that are furthest behind go first.
void run_to_barrier(Function const& function, Warp& warp) {
    warp.at_barrier = 0;
    while (Mask const lanes = free_lanes(warp)) {
        unsigned earliest = ~0u;
        for_lanes(lanes, [&](unsigned lane) { earliest = std::min(earliest, warp.next[lane]); });
        Mask const there = where([=](unsigned next) { return next == earliest; }, warp.next);
        run_together(function, warp, lanes & there, earliest);
    }
    require(warp.at_barrier == warp.alive, CUDA_ERROR_LAUNCH_FAILED, "a warp waits for itself");
}

void run_block(Function const& function, Launch const& launch, Block& block,
               std::vector<Warp>& warps) {
    races.begin_block(launch.shared_bytes);
    for (unsigned first = 0; first < launch.block.x; first += WARP)
        start(warps[first / WARP], block, first, launch.block.x - first, function.registers);
    for (unsigned waiting = launch.block.x; waiting > 0; races.pass_barrier()) {
        waiting = 0;
        for (Warp& warp : warps) {
            run_to_barrier(function, warp);
            waiting += __builtin_popcount(warp.alive);
        }
        require(waiting == 0 || waiting == launch.block.x, CUDA_ERROR_LAUNCH_FAILED,
                "some threads ended while others wait at a barrier");
    }
}

// What the driver writes into constant bank 0.
void describe(Launch const& launch, std::vector<char>& bank) {
    constexpr size_t BLOCK_SIZE = 0, GRID_SIZE = 0xc, STACK_POINTER = 0x28;
    std::memcpy(&bank[BLOCK_SIZE], &launch.block, sizeof launch.block);
    std::memcpy(&bank[GRID_SIZE], &launch.grid, sizeof launch.grid);
    std::memcpy(&bank[STACK_POINTER], &Warp::LOCAL_BYTES, sizeof Warp::LOCAL_BYTES);
    std::copy(launch.parameter.begin(), launch.parameter.end(), &bank[PARAMETER_OFFSET]);
}

}  // namespace

void run(Function const& function, Launch const& launch, std::vector<unsigned> const& blocks,
         std::string const& counts_path) {
    std::vector<Warp> warps((launch.block.x + WARP - 1) / WARP);
    require(function.registers * warps.size() * WARP <= REGISTERS_OF_A_BLOCK,
            CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "a block needs more registers than there are");
    Counts counts;
    Block block{launch.context, 0, function.constant_banks, std::vector<char>(launch.shared_bytes),
                counts_path.empty() ? nullptr : &counts};
    describe(launch, block.constant_banks[0]);
    for (unsigned index : blocks) {
        block.index = index;
        run_block(function, launch, block, warps);
    }
    if (counts_path.empty()) return;

    std::ofstream out(counts_path, std::ios::app);
    out << R"({"kernel": ")" << function.name << R"(", "blocks": )" << blocks.size()
        << R"(, "threads": )" << launch.block.x << R"(, "registers": )" << function.registers
        << R"(, "shared_bytes": )" << launch.shared_bytes << R"(, "code_length": )"
        << function.code.size() << ", ";
    counts.print(out, launch.parameter);
    out << "}\n";
}

}  // namespace stand_in::machine
