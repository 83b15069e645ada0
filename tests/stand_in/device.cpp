#include "device.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <sstream>

namespace stand_in {
namespace {

constexpr size_t MEMORY_BYTES = size_t(80) << 30;
// A larger allocation stays untouched, so that tests of huge indices need no huge memory.
constexpr size_t POISONED_BYTES = size_t(1) << 29;
// The alignment that CUDA promises, and no more.
constexpr size_t ALIGNMENT = 256;

struct Allocation {
    size_t size_bytes;
    CUcontext context;
};

// Never destroyed, since a host may free things while it exits.
auto& lock = *new std::recursive_mutex;
auto& counts = *new std::map<std::string, long>;
auto& allocations = *new std::map<char const*, Allocation>;

void print(char const* where, Refusal const& refusal) {
    count("refusals");
    std::fprintf(stderr, "stand-in: %s: %s\n", where, refusal.reason.c_str());
}

// Such a call does its work even when it is told to fail, since its caller has no other way to.
// Nor does a real stream write to the host's memory after a failed wait.
bool lets_go(char const* function) {
    auto const words = {"Free", "Destroy", "Unload", "Pop", "Synchronize"};
    return std::any_of(words.begin(), words.end(),
                       [&](auto word) { return std::strstr(function, word); });
}

// The legacy stream and the blocking ones wait for each other.
void order_after_others(CUstream stream) {
    CUcontext context = stream->context;
    if (stream != &context->legacy)
        return stream->is_blocking ? run_pending(&context->legacy) : void();
    for (CUstream other : streams()) {
        if (other->context != context || !other->is_blocking) continue;
        if (other->capture) other->capture->is_broken = true;
        require(!other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                "the legacy stream is used during a capture");
        run_pending(other);
    }
}

}  // namespace

CUresult entry(char const* function, std::function<void()> const& body) {
    std::lock_guard held(lock);
    try {
        std::string const failing = setting("STAND_IN_FAIL");
        bool const is_its_turn = failing == std::to_string(++counts["calls"]);
        if ((!is_its_turn && failing != function) || lets_go(function)) body();
        if (is_its_turn) count((std::string("failed ") + function).c_str());
        require(!is_its_turn, CUDA_ERROR_UNKNOWN, "");
        require(failing != function, CUDA_ERROR_UNKNOWN, "told to fail");
        return CUDA_SUCCESS;
    } catch (Refusal const& refusal) {
        if (!refusal.reason.empty()) print(function, refusal);
        return refusal.status;
    }
}

std::string setting(char const* name, char const* fallback) {
    char const* value = std::getenv(name);
    return value ? value : fallback;
}

void count(char const* what, long change) { counts[what] += change; }

bool tick(CUcontext context, std::string const& what) {
    count(("ran " + what).c_str());
    std::string const script = " " + setting("STAND_IN_CLOCK");
    size_t const at = script.find(" " + what + "=");
    if (at != std::string::npos) context->clock += std::stod(script.substr(at + what.size() + 2));
    return at != std::string::npos;
}

std::vector<CUctx_st>& contexts() {
    static auto& all = *[] {
        std::map<int, int> const shared_kib{{70, 96}, {75, 64}, {80, 163}, {90, 227}, {100, 227}};
        auto* made = new std::vector<CUctx_st>;
        std::istringstream architectures(setting("STAND_IN_GPUS", "90 75"));
        for (int architecture; architectures >> architecture;) {
            int kib = shared_kib.count(architecture) ? shared_kib.at(architecture) : 99;
            made->push_back({int(made->size()), architecture, kib * 1024, {}});
        }
        for (auto& context : *made) context.legacy.context = &context;
        return made;
    }();
    return all;
}

std::vector<CUcontext>& context_stack() {
    thread_local auto& stack = *new std::vector<CUcontext>;
    return stack;
}

CUcontext current_context() {
    require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    return context_stack().back();
}

void* allocate(size_t size_bytes) {
    CUcontext context = current_context();
    require(size_bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    require(size_bytes <= MEMORY_BYTES, CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
    void* mapping = mmap(nullptr, size_bytes + ALIGNMENT, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(mapping != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    char* start = static_cast<char*>(mapping) + ALIGNMENT;
    if (size_bytes <= POISONED_BYTES) std::memset(start, 0xff, size_bytes);  // NaN in every dtype
    allocations[start] = {size_bytes, context};
    count("allocations");
    count("live objects");
    return start;
}

void release(void* start) {
    auto found = allocations.find(static_cast<char*>(start));
    require(found != allocations.end(), CUDA_ERROR_INVALID_VALUE, "this is not an allocation");
    for (CUstream stream : streams()) {
        if (!stream->pending.empty()) count("frees before a wait");
    }
    finish_all(found->second.context);
    munmap(static_cast<char*>(start) - ALIGNMENT, found->second.size_bytes + ALIGNMENT);
    allocations.erase(found);
    count("live objects", -1);
}

Range check_memory(CUcontext context, void const* start, size_t size_bytes) {
    char const* outside = "an access outside every allocation";
    auto after = allocations.upper_bound(static_cast<char const*>(start));
    require(after != allocations.begin(), CUDA_ERROR_ILLEGAL_ADDRESS, outside);
    auto const& [begin, allocation] = *std::prev(after);
    Range range{begin, begin + allocation.size_bytes};
    require(range.holds(start, size_bytes), CUDA_ERROR_ILLEGAL_ADDRESS, outside);
    require(allocation.context == context, CUDA_ERROR_ILLEGAL_ADDRESS, "another device's memory");
    return range;
}

std::vector<CUstream>& streams() {
    static auto& all = *new std::vector<CUstream>;
    return all;
}

CUstream resolve(CUstream stream) {
    if (stream == nullptr || stream == CU_STREAM_LEGACY) return &current_context()->legacy;
    require(std::count(streams().begin(), streams().end(), stream), CUDA_ERROR_INVALID_HANDLE,
            "this is not a live stream");
    return stream;
}

void enqueue(CUstream stream, Work work) {
    stream = resolve(stream);
    require(stream->context == current_context(), CUDA_ERROR_INVALID_HANDLE,
            "the stream is not of the current context");
    if (stream->leader) stream = stream->leader;
    if (stream->capture) {
        require(!stream->capture->is_broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                "the capture is broken");
        return stream->capture->work.push_back(std::move(work));
    }
    order_after_others(stream);
    stream->pending.push_back(std::move(work));
}

void check_joined(CUstream stream) {
    bool is_joined = stream->leader == nullptr;
    for (CUstream other : streams()) is_joined &= other->leader != stream;
    require(is_joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream was forked and not joined");
}

void run_pending(CUstream stream) {
    for (; !stream->pending.empty(); stream->pending.pop_front()) {
        try {
            if (stream->context->fault == CUDA_SUCCESS) stream->pending.front()();
        } catch (Refusal const& refusal) {
            print("on the device", refusal);
            stream->context->fault = refusal.status;
        }
    }
}

void finish(CUstream stream) {
    stream = resolve(stream);
    check_joined(stream);
    count("waits");
    if (stream->capture) stream->capture->is_broken = true;
    require(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a wait during a capture");
    check_unsafe_call();
    order_after_others(stream);
    run_pending(stream);
    require(stream->context->fault == CUDA_SUCCESS, stream->context->fault,
            "the device has faulted");
}

void finish_all(CUcontext context) {
    count("waits");
    for (CUstream stream : streams()) {
        if (stream->context == context) run_pending(stream);
    }
    run_pending(&context->legacy);
}

CUstreamCaptureMode& thread_capture_mode() {
    thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return mode;
}

void check_unsafe_call() {
    bool is_allowed = true;
    for (CUstream stream : streams()) {
        auto& capture = stream->capture;
        if (!capture || thread_capture_mode() == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
        bool const forbids = capture->thread == std::this_thread::get_id()
                                 ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                 : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                       thread_capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL;
        capture->is_broken |= forbids;
        is_allowed &= !forbids;
    }
    require(is_allowed, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture");
}

bool legacy_stream_is_captured(CUcontext context) {
    return std::any_of(streams().begin(), streams().end(), [&](CUstream stream) {
        return stream->context == context && stream->is_blocking && stream->capture;
    });
}

bool thread_is_capturing() {
    return std::any_of(streams().begin(), streams().end(), [](CUstream stream) {
        return stream->capture && stream->capture->thread == std::this_thread::get_id();
    });
}

}  // namespace stand_in

long stand_in_count(char const* what) {
    std::lock_guard held(stand_in::lock);
    return stand_in::counts[what];
}
