// The state of the pretend GPUs, which the stand-ins for the driver and cuFFT share.
//
// Device memory is host memory. Work waits in its stream until something waits for that stream, so
// work on the wrong stream, or a missing wait, shows as a wrong result.

#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace stand_in {

// A call that the real library would refuse, or that would corrupt something there.
struct Refusal {
    CUresult status;
    std::string reason;
};

inline void require(bool holds, CUresult status, char const* reason) {
    if (!holds) throw Refusal{status, reason};
}

using Work = std::function<void()>;

struct Capture {
    CUstreamCaptureMode mode;
    std::thread::id thread;
    bool is_broken = false;
    std::vector<Work> work;
};

}  // namespace stand_in

struct CUstream_st {
    CUcontext context;
    bool is_blocking;
    std::deque<stand_in::Work> pending;
    std::optional<stand_in::Capture> capture;
    // Between a fork and its join, work goes to the stream that this one was forked from.
    CUstream_st* leader = nullptr;
};

struct CUctx_st {
    int ordinal, architecture, shared_bytes;
    CUstream_st legacy;
    // As on a GPU, a fault in a kernel fails every later wait.
    CUresult fault = CUDA_SUCCESS;
    // In milliseconds. Only STAND_IN_CLOCK moves it.
    double clock = 0;
};

namespace stand_in {

// Runs the body of an exported function under the one lock. A refusal is printed and returned.
CUresult entry(char const* function, std::function<void()> const& body);

// An environment variable, read anew each time so that tests can change it.
std::string setting(char const* name, char const* fallback = "");

// Adds to one of the counts that tests read through stand_in_count.
void count(char const* what, long change = 1);

// Moves the clock by the cost of `what` in STAND_IN_CLOCK, as in "cufft=2 launch=1 launch64=0.5".
// False if it has none. It is counted as "ran " + what.
bool tick(CUcontext context, std::string const& what);

std::vector<CUctx_st>& contexts();
std::vector<CUcontext>& context_stack();
CUcontext current_context();

// Memory.
void* allocate(size_t size_bytes);
void release(void* start);
struct Range {
    char const *begin, *end;
    bool holds(void const* start, size_t size) const {
        auto const* first = static_cast<char const*>(start);
        return first >= begin && first <= end && size <= size_t(end - first);
    }
};
// The allocation that holds all of these bytes, which must belong to `context`.
Range check_memory(CUcontext context, void const* start, size_t size_bytes);

// Streams.
std::vector<CUstream>& streams();
CUstream resolve(CUstream stream);
void enqueue(CUstream stream, Work work);
void check_joined(CUstream stream);
void run_pending(CUstream stream);
void finish(CUstream stream);
void finish_all(CUcontext context);

// Graph capture.
CUstreamCaptureMode& thread_capture_mode();
// Refuses, and breaks the captures, where CUDA's rules forbid a "potentially unsafe" call.
void check_unsafe_call();
bool legacy_stream_is_captured(CUcontext context);
bool thread_is_capturing();

}  // namespace stand_in

extern "C" long stand_in_count(char const* what);
