// The stand-ins bite: each kind of fault that they are there to catch is planted once.
// Faults inside kernels are planted in tests/command/test_kernels.py.

#include <cufft.h>

#include <cmath>
#include <cstring>

#include "gpu.hpp"

namespace {

template <class Function>
Function* cufft(char const* name) {
    stand_in_count("refusals");
    return reinterpret_cast<Function*>(dlsym(dlopen("libcufft.so", RTLD_NOW), name));
}
#define CUFFT(function) cufft<decltype(function)>(#function)

std::string floats(std::vector<float> const& values) {
    return {reinterpret_cast<char const*>(values.data()), values.size() * sizeof(float)};
}

bool starts_with_nan(std::string const& bytes) {
    float first;
    std::memcpy(&first, bytes.data(), sizeof first);
    return std::isnan(first);
}

// An inverse transform of 4 samples.
struct Inverse {
    Inverse() {
        CHECK(CUFFT(cufftCreate)(&plan) == CUFFT_SUCCESS);
        CUFFT(cufftSetAutoAllocation)(plan, 0);
        CUFFT(cufftSetWorkArea)(plan, work_area.get());
        CUFFT(cufftSetStream)(plan, stream.raw);
    }
    ~Inverse() { CUFFT(cufftDestroy)(plan); }

    bool make_plan() {
        long long len = 4;
        size_t size;
        return CUFFT(cufftMakePlanMany64)(plan, 1, &len, nullptr, 1, 1, nullptr, 1, 1, CUFFT_C2R, 1,
                                          &size) == CUFFT_SUCCESS &&
               cuStreamSynchronize(nullptr) == CUDA_SUCCESS;
    }
    bool run(Memory const& to, std::vector<float> const& spectrum = {1, 0, 0, 0, 0, 0}) {
        input.write(stream, floats(spectrum));
        auto* from = static_cast<cufftComplex*>(input.get());
        return CUFFT(cufftExecC2R)(plan, from, static_cast<float*>(to.get())) == CUFFT_SUCCESS;
    }

    Stream stream;
    Memory input{24}, output{16}, work_area{24};
    cufftHandle plan;
};

}  // namespace

TEST(the_rig_poisons_new_memory_and_trashes_the_input_of_c2r) {
    Inverse inverse;
    CHECK(starts_with_nan(inverse.output.read(inverse.stream)));
    CHECK(inverse.make_plan() && inverse.run(inverse.output));
    CHECK(inverse.output.read(inverse.stream) == floats({1, 1, 1, 1}));
    CHECK(starts_with_nan(inverse.input.read(inverse.stream)));
}

TEST(the_rig_ruins_a_spectrum_that_is_not_hermitian) {
    Inverse inverse;
    CHECK(inverse.make_plan() && inverse.run(inverse.output, {1, 1, 0, 0, 0, 0}));
    CHECK(starts_with_nan(inverse.output.read(inverse.stream)));
}

TEST(the_rig_refuses_short_misaligned_and_foreign_buffers) {
    Inverse inverse;
    CHECK(inverse.make_plan());
    CHECK(!inverse.run(Memory(15)));
    CHECK(!inverse.run(Memory(16, 4)));
    std::optional<Memory> foreign;
    OnDevice(1), foreign.emplace(16);
    CHECK(!inverse.run(*foreign));
}

TEST(the_rig_does_not_finish_work_on_the_wrong_stream) {
    Inverse inverse;
    CUFFT(cufftSetStream)(inverse.plan, nullptr);
    CHECK(inverse.make_plan() && inverse.run(inverse.output));
    CHECK(starts_with_nan(inverse.output.read(inverse.stream)));
}

TEST(the_rig_refuses_allocating_waiting_and_planning_under_capture) {
    Inverse inverse;
    CUdeviceptr address;
    CUgraph graph;
    std::function<bool()> const faults[] = {
        [&] { return cuMemAlloc(&address, 8) == CUDA_SUCCESS; },
        [&] { return cuStreamSynchronize(inverse.stream.raw) == CUDA_SUCCESS; },
        [&] { return inverse.make_plan(); },
    };
    for (auto const& fault : faults) {
        CUDA(cuStreamBeginCapture(inverse.stream.raw, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(!fault());
        CHECK(cuStreamEndCapture(inverse.stream.raw, &graph) ==
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}
