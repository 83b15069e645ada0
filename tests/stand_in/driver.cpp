// The stand-in for libcuda: devices, contexts, memory, streams, events and graphs.

#include <algorithm>
#include <cstring>
#include <memory>

#include "device.hpp"

using namespace stand_in;

#define ENTRY(...) return entry(__func__, [&] { __VA_ARGS__; })

struct CUevent_st {
    // Of its latest record, whose time is set when the stream gets there.
    CUstream stream = nullptr;
    std::shared_ptr<std::optional<double>> time;
};

struct CUgraph_st {
    std::vector<Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

bool is_initialized = false;

// A host may ask before initialising, so that refusal is not printed.
void check_initialized() { require(is_initialized, CUDA_ERROR_NOT_INITIALIZED, ""); }

CUcontext device(int ordinal) {
    check_initialized();
    require(ordinal >= 0 && size_t(ordinal) < contexts().size(), CUDA_ERROR_INVALID_DEVICE,
            "there is no such device");
    return &contexts()[ordinal];
}

void* on_device(CUdeviceptr address, size_t size_bytes) {
    check_memory(current_context(), reinterpret_cast<void*>(address), size_bytes);
    return reinterpret_cast<void*>(address);
}

int attribute_of(CUcontext context, CUdevice_attribute attribute) {
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return context->architecture / 10;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return context->architecture % 10;
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return context->shared_bytes;
        case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1 << 20;
        default: throw Refusal{CUDA_ERROR_NOT_SUPPORTED, "the stand-in lacks this attribute"};
    }
}

}  // namespace

CUresult cuInit(unsigned) {
    ENTRY(require(!contexts().empty(), CUDA_ERROR_NO_DEVICE, ""); is_initialized = true);
}

CUresult cuDriverGetVersion(int* version) {
    ENTRY(*version = 1000 * std::stoi(setting("STAND_IN_CUDA", "13")));
}

CUresult cuGetErrorString(CUresult status, char const** text) {
    *text = status == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected"
                                           : "the stand-in refused";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
    ENTRY(check_initialized(); *count = int(contexts().size()));
}

CUresult cuDeviceGet(CUdevice* found, int ordinal) { ENTRY(*found = device(ordinal)->ordinal); }

CUresult cuDeviceGetName(char* name, int size, CUdevice ordinal) {
    ENTRY(std::snprintf(name, size, "stand-in for sm_%d (no real GPU, no real times)",
                        device(ordinal)->architecture));
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice ordinal) {
    ENTRY(*value = attribute_of(device(ordinal), attribute));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice ordinal) {
    ENTRY(*context = device(ordinal));
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    ENTRY(check_initialized(); *context = context_stack().empty() ? nullptr : current_context());
}

CUresult cuCtxGetDevice(CUdevice* ordinal) { ENTRY(*ordinal = current_context()->ordinal); }

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTRY(require(context, CUDA_ERROR_INVALID_CONTEXT, "null"); context_stack().push_back(context));
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    ENTRY(*context = current_context(); context_stack().pop_back());
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size_bytes) {
    ENTRY(check_unsafe_call(); *address = reinterpret_cast<CUdeviceptr>(allocate(size_bytes)));
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTRY(check_unsafe_call(); release(reinterpret_cast<void*>(address)));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, void const* from, size_t size, CUstream stream) {
    ENTRY(enqueue(stream, [=, to = on_device(to, size)] { std::memcpy(to, from, size); }));
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTRY(enqueue(stream, [=, from = on_device(from, size)] { std::memcpy(to, from, size); }));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTRY(enqueue(stream, [=, context = current_context(), to = on_device(to, size),
                           from = on_device(from, size)] {
        std::memcpy(to, from, size);
        tick(context, "copy");
    }));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
    ENTRY(enqueue(stream, [=, to = on_device(to, size)] { std::memset(to, byte, size); }));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    ENTRY(*stream = new CUstream_st{current_context(), !(flags & CU_STREAM_NON_BLOCKING), {}, {}};
          streams().push_back(*stream); count("live objects"));
}

CUresult cuStreamDestroy(CUstream stream) {
    return entry(__func__, [&] {
        finish_all(resolve(stream)->context);
        streams().erase(std::find(streams().begin(), streams().end(), stream));
        delete stream;
        count("live objects", -1);
    });
}

CUresult cuStreamSynchronize(CUstream stream) { ENTRY(finish(stream)); }

// Some real queries on a stream break its capture, so this one does.
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
    return entry(__func__, [&] {
        stream = resolve(stream);
        if (stream->capture) stream->capture->is_broken = true;
        require(!stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "asked during a capture");
        *context = stream->context;
    });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
    ENTRY(current_context(); *event = new CUevent_st; count("live objects"));
}

CUresult cuEventDestroy(CUevent event) { ENTRY(delete event; count("live objects", -1)); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return entry(__func__, [&] {
        auto const time = std::make_shared<std::optional<double>>();
        enqueue(stream, [=, context = current_context()] { *time = context->clock; });
        event->stream = resolve(stream), event->time = time;
    });
}

// Only for a fork and its join. The two streams' work is then interleaved, as it was enqueued.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    return entry(__func__, [&] {
        require(event->stream, CUDA_ERROR_INVALID_HANDLE, "the event was never recorded");
        bool const joins = event->stream->leader == resolve(stream);
        (joins ? event->stream : resolve(stream))->leader = joins ? nullptr : event->stream;
        count("forks", !joins);
    });
}

// Work that is still pending has a live stream.
CUresult cuEventSynchronize(CUevent event) {
    ENTRY(if (event->time && !*event->time) count("waits"), run_pending(event->stream));
}

// Always 1 ms, or what a test has scripted, so that no time can be taken from a stand-in.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    ENTRY(require(start->time && *start->time && end->time && *end->time, CUDA_ERROR_NOT_READY,
                  "not done");
          *milliseconds = setting("STAND_IN_CLOCK").empty() ? 1 : **end->time - **start->time);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    ENTRY(std::swap(*mode, thread_capture_mode()));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
    return entry(__func__, [&] {
        stream = resolve(stream);
        bool const is_legacy = stream == &stream->context->legacy;
        require(!is_legacy || !legacy_stream_is_captured(stream->context),
                CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "");
        *status = !stream->capture             ? CU_STREAM_CAPTURE_STATUS_NONE
                  : stream->capture->is_broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    ENTRY(require(stream && !resolve(stream)->capture, CUDA_ERROR_ILLEGAL_STATE, "cannot capture");
          stream->capture = Capture{mode, std::this_thread::get_id(), false, {}});
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    return entry(__func__, [&] {
        require(resolve(stream)->capture.has_value(), CUDA_ERROR_ILLEGAL_STATE, "not capturing");
        check_joined(stream);
        Capture capture = std::move(*stream->capture);
        stream->capture.reset();
        *graph = nullptr;
        require(!capture.is_broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture is broken");
        *graph = new CUgraph_st{std::move(capture.work)};
    });
}

CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long) {
    ENTRY(*ready = new CUgraphExec_st{*graph});
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    ENTRY(for (Work const& work : graph->work) enqueue(stream, work));
}

CUresult cuGraphDestroy(CUgraph graph) { ENTRY(delete graph); }

CUresult cuGraphExecDestroy(CUgraphExec graph) { ENTRY(delete graph); }
