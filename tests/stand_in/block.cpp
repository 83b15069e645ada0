// Runs a block's threads as fibers, and checks each of their accesses.
//
// Between two barriers the threads run one after another, in an order that keeps changing.

#include "block.hpp"

#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "races.hpp"

// What a kernel declares as `extern __shared__`. The margin gives an overrun somewhere to land.
alignas(16) char shared_memory[2 * stand_in::MAX_SHARED_BYTES];

namespace stand_in {
namespace {

constexpr size_t MAX_THREADS = 1024, STACK_BYTES = 64 << 10;

struct Fiber {
    ucontext_t state;
    bool is_done;
};

// One block runs at a time, under the driver's lock.
char stacks[MAX_THREADS][STACK_BYTES];
Fiber fibers[MAX_THREADS];
ucontext_t scheduler;
Launch const* running;
unsigned block, thread;
uint64_t interval;
Range recent;
std::optional<Refusal> fault;

[[noreturn]] void abandon(Refusal refusal) {
    fault = std::move(refusal);
    setcontext(&scheduler);
    std::abort();
}

void check(void const* start, size_t size, bool is_write) {
    if (Range{stacks[thread], stacks[thread] + STACK_BYTES}.holds(start, size)) return;
    if (Range{shared_memory, std::end(shared_memory)}.holds(start, size)) {
        return races.touch(thread, static_cast<char const*>(start) - shared_memory, size, is_write);
    }
    auto const& parameter = running->parameter;
    if (Range{parameter.data(), parameter.data() + parameter.size()}.holds(start, size)) return;
    if (!recent.holds(start, size)) recent = check_memory(running->context, start, size);
}

// A kernel's frames cannot be unwound, so a fault leaves its fiber for good.
void touch(void const* start, size_t size, bool is_write) {
    try {
        return check(start, size, is_write);
    } catch (Refusal const& refusal) {
        fault = refusal;
    }
    abandon(*fault);
}

void run_thread() {
    running->kernel.call(running->parameter.data());
    fibers[thread].is_done = true;
}

void start(unsigned number) {
    ucontext_t& state = fibers[number].state;
    if (state.uc_link == nullptr) getcontext(&state);
    state.uc_stack = {stacks[number], 0, STACK_BYTES};
    state.uc_link = &scheduler;
    makecontext(&state, run_thread, 0);
    fibers[number].is_done = false;
}

void reorder(std::vector<unsigned>& order) {
    static std::minstd_rand random;
    std::iota(order.begin(), order.end(), 0);
    if (interval % 3 == 1) std::reverse(order.begin(), order.end());
    if (interval % 3 == 2) std::shuffle(order.begin(), order.end(), random);
}

}  // namespace

Coordinates thread_index() { return {thread, 0, 0}; }
Coordinates block_index() { return {block, 0, 0}; }
Coordinates block_size() { return running->block; }
Coordinates grid_size() { return running->grid; }
void barrier() { swapcontext(&fibers[thread].state, &scheduler); }

void run_block(Launch const& launch, unsigned index) {
    running = &launch, block = index, recent = {}, fault = {};
    races.begin_block(launch.shared_bytes);
    std::vector<unsigned> order(launch.block.x);
    for (unsigned number = 0; number < order.size(); ++number) start(number);
    for (size_t done = 0; done < order.size(); races.pass_barrier()) {
        ++interval;
        reorder(order);
        for (unsigned number : order) {
            thread = number;
            swapcontext(&scheduler, &fibers[number].state);
            if (fault) throw *fault;
            done += fibers[number].is_done;
        }
        require(done == 0 || done == order.size(), CUDA_ERROR_LAUNCH_FAILED,
                "some threads ended while others wait at a barrier");
    }
}

}  // namespace stand_in

// The hooks that g++ calls under -fsanitize.

#define ACCESS_HOOKS(size)                                                            \
    extern "C" void __tsan_read##size(void* at) { stand_in::touch(at, size, false); } \
    extern "C" void __tsan_write##size(void* at) { stand_in::touch(at, size, true); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
extern "C" void __tsan_read_range(void* at, long size) { stand_in::touch(at, size, false); }
extern "C" void __tsan_write_range(void* at, long size) { stand_in::touch(at, size, true); }
extern "C" void __tsan_init() {}

#define FAULT_HOOK(name, status, reason)                         \
    extern "C" void __ubsan_handle_##name(void*, void*, void*) { \
        stand_in::abandon({status, reason});                     \
    }
FAULT_HOOK(add_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed sum overflowed")
FAULT_HOOK(sub_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed difference overflowed")
FAULT_HOOK(mul_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed product overflowed")
FAULT_HOOK(divrem_overflow, CUDA_ERROR_LAUNCH_FAILED, "a signed quotient overflowed")
extern "C" void __ubsan_handle_negate_overflow(void*, void*) {
    stand_in::abandon({CUDA_ERROR_LAUNCH_FAILED, "a signed negation overflowed"});
}
extern "C" void __ubsan_handle_type_mismatch_v1(void*, void*) {
    stand_in::abandon({CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access"});
}
