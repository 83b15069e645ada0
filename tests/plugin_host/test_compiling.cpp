// Who waits for the compiler: a builder and an engine's first shape do, and a running engine does
// not.

#include <sched.h>

#include <fstream>
#include <future>
#include <thread>

#include "cache_folder.hpp"
#include "graph.hpp"

namespace {

// Once it is held, the stand-in compiler finishes nothing until it is let go.
class SlowCompiler {
public:
    SlowCompiler() { stand_in_count("compilations"); }
    void hold() const { std::ofstream const made(gate); }
    void let_go() const { std::filesystem::remove(gate); }

private:
    CacheFolder cache;
    std::filesystem::path gate = cache.path / "gate";
    Setting stall{"STAND_IN_STALL", gate.c_str()}, background{"DFTOPS_BACKGROUND", "1"};
};

// The limit is only there to end a test that has failed.
template <class Condition>
bool comes_true(Condition const& holds) {
    for (int turn = 0; turn < 6000; ++turn) {
        if (holds()) return true;
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return false;
}

bool runs_on_cufft(Execution& execution, Shape const& shape) {
    long const before = stand_in_count("cufft runs");
    check_inference(execution, shape);
    return stand_in_count("cufft runs") > before;
}

Network planes() {
    return {"Rfft",           {{"signal_ndim", 2}}, {1, 1, 2}, {3, 12, 20},
            DataType::kFLOAT, Generation::V3,       ONE_PASS};
}

}  // namespace

TEST(cufft_serves_a_new_width_until_our_kernel_is_ready_and_a_graph_keeps_it) {
    SlowCompiler const compiler;
    auto engine = Engine::build(planes());
    Execution execution(*engine);
    CHECK(!runs_on_cufft(execution, {2, 6, 10}));

    compiler.hold();
    CHECK(!runs_on_cufft(execution, {3, 6, 10}));  // A new batch needs no new kernel.
    Shape const wider{2, 6, 14};
    CHECK(runs_on_cufft(execution, wider));
    Bindings const bindings(*engine, wider);
    CHECK(execution.enqueue(bindings));
    Graph const graph(execution, bindings);

    // The kernel is loaded and proven during a capture in the strictest mode, which survives.
    Stream const capturing(CU_STREAM_DEFAULT);
    CUgraph other;
    execution.stream.wait();
    long const launches = stand_in_count("ran launch");
    CUDA(cuStreamBeginCapture(capturing.raw, CU_STREAM_CAPTURE_MODE_GLOBAL));
    compiler.let_go();
    CHECK(comes_true([&] { return stand_in_count("ran launch") > launches; }));
    CUDA(cuStreamEndCapture(capturing.raw, &other));
    cuGraphDestroy(other);

    CHECK(comes_true([&] { return !runs_on_cufft(execution, wider); }));
    long const before = stand_in_count("ran cufft");
    graph.check_replay(1);
    CHECK(stand_in_count("ran cufft") == before + 1);

    Execution later(*engine);
    CHECK(!runs_on_cufft(later, {2, 6, 10}) && !runs_on_cufft(later, wider));
}

TEST(an_engine_is_destroyed_without_waiting_for_the_compiler) {
    SlowCompiler const compiler;
    long const live = stand_in_count("live objects");
    long compilations;
    {
        auto engine = Engine::build(planes());
        Execution execution(*engine);
        check_inference(execution, {2, 1, 4});
        compiler.hold();
        compilations = stand_in_count("compilations");
        CHECK(runs_on_cufft(execution, {2, 1, 6}) && runs_on_cufft(execution, {2, 1, 8}));
        CHECK(comes_true([&] { return stand_in_count("compilations") > compilations; }));
    }
    long const allocations = stand_in_count("allocations");
    compiler.let_go();
    CHECK(comes_true([&] { return stand_in_count("live objects") == live; }));
    // The first kernel is never loaded, and the second is never compiled.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    CHECK(stand_in_count("allocations") == allocations);
    CHECK(stand_in_count("compilations") == compilations + 1);
}

TEST(a_builder_compiles_its_tactics_together_and_times_each_itself) {
    SlowCompiler const compiler;
    Network network = planes();
    network.is_in_builder = true;
    auto engine = Engine::build(network);
    Execution execution(*engine);

    cpu_set_t cores;
    CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    long const together = std::min(2, CPU_COUNT(&cores)), before = stand_in_count("compilations");
    compiler.hold();
    auto watcher = std::async(std::launch::async, [&] {
        bool const are_together =
            comes_true([&] { return stand_in_count("compilations") >= before + together; });
        compiler.let_go();
        return are_together;
    });
    CHECK(execution.layer->change_shape(engine->describe(network.max)) && watcher.get());

    long const compilations = stand_in_count("compilations");
    for (int32_t tactic : engine->tactics) {
        CHECK(execution.layer->set_tactic(tactic));
        CHECK(runs_on_cufft(execution, network.max.inputs[0]) == (tactic == CUFFT));
    }
    CHECK(stand_in_count("compilations") == compilations);
}

TEST(a_layer_waits_for_its_running_work_before_it_frees_its_plans) {
    for (int32_t tactic : {CUFFT, ONE_PASS}) {
        Network network = planes();
        network.tactic = tactic;
        auto engine = Engine::build(network);
        Execution execution(*engine);
        Bindings const bindings(*engine, network.max);
        Inputs const input = noise(network, network.max);
        bindings.write(execution.stream, input);
        CHECK(execution.enqueue(bindings));
        execution.layer.reset();
        check_answer(network, network.max, input, bindings.output.read(execution.stream));
    }
}
