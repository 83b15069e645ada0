// When a call to the driver, NVRTC or cuFFT fails, the layer says so or takes another strategy.
// Nothing leaks, and the next inference works.

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "answers.hpp"
#include "cache_folder.hpp"

namespace {

// No other test has this frame length, so the kernel is still to be loaded and proven.
Shapes const SHAPES = Shapes{2, 5, 7, 2}.with_input({12});

CUcontext current_context() {
    CUcontext context;
    CUDA(cuCtxGetCurrent(&context));
    return context;
}

// Fails a function, or else call number `turn` of a first inference. False if that never came.
bool survive(int32_t tactic, char const* function, long turn) {
    long const live = stand_in_count("live objects"), refusals = stand_in_count("refusals");
    CUcontext const context = current_context();
    bool has_failed;
    {
        Values const fields{{"frame_length", 12}, {"hop_length", 3}};
        auto engine = Engine::build(
            {"Istft", fields, SHAPES, SHAPES, DataType::kFLOAT, Generation::V3, tactic});
        Execution execution(*engine);
        Bindings const bindings(*engine, SHAPES);
        Inputs const inputs = noise(engine->network, SHAPES);
        bindings.write(execution.stream, inputs);

        long const call = stand_in_count("calls") + turn;
        std::optional<Setting> failing(std::in_place, "STAND_IN_FAIL",
                                       function ? function : std::to_string(call).c_str());
        bool const is_enqueued = execution.enqueue(bindings);
        failing.reset();
        has_failed =
            function ? stand_in_count("refusals") > refusals : stand_in_count("calls") >= call;

        if (is_enqueued)
            check_answer(engine->network, SHAPES, inputs, bindings.output.read(execution.stream));
        CHECK(is_enqueued || logged("failed"));
        check_inference(execution, SHAPES);
    }
    // An object stays if its context cannot be entered to free it, as that context may be gone.
    long const kept = stand_in_count("failed cuCtxPushCurrent_v2") +
                      stand_in_count("failed cuThreadExchangeStreamCaptureMode");
    CHECK(stand_in_count("live objects") <= live + kept && current_context() == context);
    return has_failed;
}

// In a process of its own and with no stored verdict, since a kernel is proven only once.
bool survive_apart(int32_t tactic, char const* function, long turn) {
    CacheFolder::forget_verdicts();
    if (fork() == 0) {
        try {
            _exit(survive(tactic, function, turn));
        } catch (std::exception const& error) {
            std::cout << "turn " << turn << ": " << error.what() << '\n' << take_log() << std::endl;
            _exit(2);
        }
    }
    int status;
    CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status);
}

}  // namespace

TEST(each_call_of_a_first_inference_fails_in_turn) {
    stand_in_count("calls");
    CacheFolder const cache;
    // With no tactic, the calls of a race are among them.
    for (int32_t tactic : {CUFFT, ONE_PASS, ANY}) {
        long turn = 1;
        while (survive_apart(tactic, nullptr, turn)) ++turn;
        CHECK(turn > 50);
    }
}

TEST(each_call_of_a_compilation_fails_in_turn) {
    stand_in_count("calls");
    Setting no_cache("DFTOPS_CACHE_DIR", "");
    for (char const* function :
         {"nvrtcCreateProgram", "nvrtcCompileProgram", "nvrtcGetProgramLogSize",
          "nvrtcGetProgramLog", "nvrtcGetCUBINSize", "nvrtcGetCUBIN", "nvrtcDestroyProgram"}) {
        CHECK(survive_apart(ONE_PASS, function, 0));
    }
}

TEST(a_failed_call_is_logged_and_the_next_enqueue_works) {
    stand_in_count("refusals");
    for (char const* function :
         {"cufftMakePlanMany64", "cuModuleLoadData", "cufftExecC2R", "cuLaunchKernel"}) {
        auto engine =
            Engine::build({"Irfft", {}, {2, 132, 2}, {2, 132, 2}});  // only cuFFT takes 262
        Execution execution(*engine);
        {
            Setting failing("STAND_IN_FAIL", function);
            CHECK(!execution.enqueue(Bindings(*engine, engine->network.max)) && logged(function));
        }
        check_inference(execution, engine->network.max);
    }
}
