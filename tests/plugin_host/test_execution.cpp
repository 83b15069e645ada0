// What a layer may and may not do inside an execution context.

#include <future>

#include "graph.hpp"

namespace {

Shape const SMALL{2, 6, 6, 2}, LARGE{3, 12, 11, 2};

std::unique_ptr<Engine> inverse_engine(int32_t tactic) {
    return Engine::build({"Irfft",
                          {{"signal_ndim", 2}},
                          {1, 1, 2, 2},
                          {100, 12, 11, 2},
                          DataType::kFLOAT,
                          Generation::V3,
                          tactic});
}

}  // namespace

TEST(planning_happens_on_a_new_shape_and_never_in_enqueue) {
    for (int32_t tactic : {CUFFT, ONE_PASS, MULTI_PASS}) {
        auto engine = inverse_engine(tactic);
        Execution execution(*engine);
        Bindings const small(*engine, SMALL), large(*engine, LARGE), moved(*engine, LARGE);
        for (Shape const& shape : {SMALL, LARGE}) {
            CHECK(execution.layer->change_shape(engine->describe(shape)));
        }
        long const before = slow_calls(), cufft_before = stand_in_count("cufft runs");
        for (auto* bindings : {&small, &large, &large, &moved, &small})
            CHECK(execution.enqueue(*bindings));
        CHECK(slow_calls() == before);
        CHECK(stand_in_count("cufft runs") - cufft_before == (tactic == CUFFT ? 5 : 0));
    }
}

// The builder gives the shape once, and then sets and times each tactic.
TEST(no_planning_falls_into_the_builders_timing) {
    auto engine = inverse_engine(ANY);
    Execution execution(*engine);
    Bindings const bindings(*engine, LARGE);
    Inputs const input = noise(engine->network, LARGE);
    bindings.write(execution.stream, input);
    CHECK(execution.enqueue(bindings));
    for (int32_t tactic : engine->tactics) {
        CHECK(execution.layer->set_tactic(tactic));
        bindings.output.poison(execution.stream);
        long const before = slow_calls();
        CHECK(execution.enqueue(bindings) && slow_calls() == before);
        check_answer(engine->network, LARGE, input, bindings.output.read(execution.stream));
    }
}

TEST(a_warmed_up_shape_is_captured_and_replayed) {
    for (int32_t tactic : {CUFFT, ONE_PASS, MULTI_PASS}) {
        auto engine = inverse_engine(tactic);
        Execution execution(*engine);
        check_inference(execution, LARGE);
        check_inference(execution, SMALL);
        Bindings const bindings(*engine, LARGE);
        Graph const graph(execution, bindings);
        graph.check_replay(1), graph.check_replay(2);
    }
}

// Just over one chunk, so that a second stream takes half.
TEST(a_batch_in_chunks_is_captured_and_replayed) {
    Shape const shape{21000, 2, 32, 2};
    Values const fields{{"axes", {1, 2}}};
    auto engine =
        Engine::build({"Fft", fields, shape, shape, DataType::kFLOAT, Generation::V3, MULTI_PASS});
    Execution execution(*engine);
    Bindings const bindings(*engine, shape);
    CHECK(execution.layer->change_shape(engine->describe(shape)));
    long const forks = stand_in_count("forks"), before = slow_calls();
    Graph const graph(execution, bindings);
    CHECK(stand_in_count("forks") == forks + 1 && slow_calls() == before);
    graph.check_replay(1);
}

TEST(an_unplanned_shape_under_capture_asks_for_a_warm_up) {
    for (unsigned flags : {CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING}) {
        auto engine = inverse_engine(CUFFT);
        Execution execution(*engine, flags);
        Bindings const bindings(*engine, LARGE);
        CUgraph graph;
        CUDA(cuStreamBeginCapture(execution.stream.raw, CU_STREAM_CAPTURE_MODE_GLOBAL));
        bool const is_enqueued = execution.enqueue(bindings);
        if (cuStreamEndCapture(execution.stream.raw, &graph) == CUDA_SUCCESS) cuGraphDestroy(graph);
        CHECK(!is_enqueued && logged("warm-up"));

        CHECK(execution.enqueue(bindings));
        Graph(execution, bindings).check_replay(1);
    }
}

TEST(plans_are_bounded_but_a_captured_one_stays) {
    long const before = stand_in_count("live objects");
    auto engine = inverse_engine(CUFFT);
    Execution execution(*engine);
    check_inference(execution, LARGE);
    Bindings const bindings(*engine, LARGE);
    Graph const graph(execution, bindings);

    auto live_after = [&](int64_t height) {
        for (int64_t batch = 1; batch <= 100; ++batch)
            check_inference(execution, {batch, height, 2, 2});
        return stand_in_count("live objects") - before;
    };
    long const first = live_after(2);
    CHECK(live_after(3) == first);
    graph.check_replay(1);
}

// The stand-in asks for 16 times the room on a length that is not smooth.
TEST(a_smaller_shape_with_a_larger_work_area_splits_its_batch) {
    for (std::string op : {"Rfft", "Irfft"}) {
        bool const is_forward = op == "Rfft";
        Shape const max = is_forward ? Shape{701, 64} : Shape{701, 33, 2};
        Shape const prime = is_forward ? Shape{701, 61} : Shape{701, 32, 2};
        auto engine = Engine::build({op, {}, prime, max, DataType::kFLOAT, Generation::V3, CUFFT});
        Execution execution(*engine);
        check_inference(execution, prime);
        long const before = stand_in_count("cufft runs");
        check_inference(execution, prime);
        CHECK(stand_in_count("cufft runs") > before + 1);
    }
}

TEST(contexts_run_at_once_and_planning_spares_another_threads_capture) {
    for (int32_t tactic : {CUFFT, ONE_PASS}) {
        auto engine = inverse_engine(tactic);
        std::vector<std::future<void>> threads;
        for (int number = 0; number < 4; ++number) {
            threads.push_back(std::async(std::launch::async, [&, number] {
                OnDevice device(0);
                Execution execution(*engine);
                for (int round = 0; round < 6; ++round)
                    check_inference(execution, (round + number) % 2 ? SMALL : LARGE);
            }));
        }
        for (auto& thread : threads) thread.get();

        Execution planner(*engine);
        Stream capturing;
        CUgraph graph;
        CUDA(cuStreamBeginCapture(capturing.raw, CU_STREAM_CAPTURE_MODE_GLOBAL));
        bool const is_planned = std::async(std::launch::async, [&] {
                                    OnDevice device(0);
                                    return planner.layer->change_shape(engine->describe(SMALL));
                                }).get();
        CUDA(cuStreamEndCapture(capturing.raw, &graph));
        cuGraphDestroy(graph);
        CHECK(is_planned);
    }
}

TEST(the_stream_decides_the_device_and_the_thread_keeps_its_own) {
    for (int32_t tactic : {CUFFT, ONE_PASS}) {
        auto engine = inverse_engine(tactic);
        OnDevice second(1);
        Execution execution(*engine);
        check_inference(execution, SMALL);

        Bindings const bindings(*engine, LARGE);
        Inputs const input = noise(engine->network, LARGE);
        bindings.write(execution.stream, input);
        std::async(std::launch::async, [&] {
            CUcontext current;
            CHECK(execution.enqueue(bindings));
            CUDA(cuCtxGetCurrent(&current));
            CHECK(current == nullptr);
        }).get();
        check_answer(engine->network, LARGE, input, bindings.output.read(execution.stream));
    }
}

TEST(nothing_on_the_device_outlives_the_engine) {
    long const before = stand_in_count("live objects");
    for (int32_t tactic : {CUFFT, ONE_PASS}) {
        auto engine = inverse_engine(tactic);
        Execution execution(*engine);
        check_inference(execution, SMALL);
    }
    CHECK(stand_in_count("live objects") == before);
}

TEST(the_environment_can_force_a_strategy) {
    Setting forced("DFTOPS_STRATEGY", "cufft");
    auto engine = inverse_engine(ONE_PASS);
    CHECK(engine->tactics == std::vector<int32_t>{CUFFT});
    Execution execution(*engine);
    long const before = stand_in_count("cufft runs");
    check_inference(execution, SMALL);
    CHECK(stand_in_count("cufft runs") == before + 1);

    Setting unknown("DFTOPS_STRATEGY", "fastest");
    CHECK(!execution.enqueue(Bindings(*engine, LARGE)) &&
          logged("must be one-pass, multi-pass or cufft"));
}
