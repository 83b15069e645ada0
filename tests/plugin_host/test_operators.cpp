// The operators with two inputs or free lengths keep the promises that Rfft does.

#include "graph.hpp"

namespace {

struct Case {
    char const* op;
    Values fields;
    // With a shape input, two if a length does not show in the output's shape.
    size_t output_count;
    std::vector<Shapes> inferences;

    // With a shape input for any free lengths, as the first release wrote it.
    Network first_form(int32_t tactic, DataType dtype = DataType::kFLOAT) const {
        Network network{op, fields, {}, {}, dtype, Generation::V3, tactic};
        for (Shapes const& shapes : inferences) network.cover(shapes);
        return network;
    }

    Network network(int32_t tactic, DataType dtype = DataType::kFLOAT) const {
        Network network = first_form(tactic, dtype);
        if (!network.max.lengths.empty()) network.fields.emplace("lengths_in_shape", 1);
        return network;
    }

    std::unique_ptr<Engine> engine(int32_t tactic, DataType dtype = DataType::kFLOAT) const {
        return Engine::build(network(tactic, dtype));
    }
};

// In each pair of lengths 10 and 11, the tensors' shapes are the same wherever they can be.
std::vector<Case> const CASES{
    {"Fft",
     {{"axes", {1, -1}}, {"lengths", {0, -1}}, {"inverse", 1}, {"onesided", 1}, {"norm", "ortho"}},
     1,
     {Shapes{2, 4, 6, 2}.with_lengths({11}), Shapes{2, 4, 6, 2}.with_lengths({10})}},
    {"Fft",
     {{"axes", {0, 1}},
      {"lengths", {-1, -1}},
      {"real_input", 1},
      {"onesided", 1},
      {"scale", -0.5f}},
     2,
     {Shapes{3, 12}.with_lengths({4, 11}), Shapes{3, 12}.with_lengths({4, 10})}},
    {"SpectralFilter",
     {{"axes", 1}, {"lengths", -1}},
     2,
     {Shapes{3, 5}.with_input({6, 2}).with_lengths({11}),
      Shapes{3, 5}.with_input({6, 2}).with_lengths({10})}},
    {"Stft",
     {{"frame_length", 16}, {"hop_length", 4}, {"pad_length", 6}},
     1,
     {Shapes{2, 700}.with_input({14}), Shapes{3, 41}.with_input({14})}},
    {"Istft",
     {{"frame_length", 16}, {"hop_length", 4}, {"pad_length", 8}, {"length", -1}},
     1,
     {Shapes{2, 150, 9, 2}.with_input({16}).with_lengths({590}),
      Shapes{3, 7, 9, 2}.with_input({16}).with_lengths({40})}},
    // The largest shapes of the two inputs do not broadcast.
    {"ComplexMul", {}, 1, {Shapes{3, 1, 2}.with_input({5, 2}), Shapes{2, 4, 2}.with_input({1, 2})}},
    {"ComplexMulConj",
     {},
     1,
     {Shapes{3, 2}.with_input({2, 3, 2}), Shapes{7, 2}.with_input({1, 7, 2})}},
};

}  // namespace

TEST(one_engine_takes_every_shape_and_length_of_its_profile_with_each_tactic) {
    for (Case const& each : CASES) {
        for (int32_t tactic : {CUFFT, ANY}) {
            auto engine = each.engine(tactic);
            CHECK(engine->output_count() == 1);
            Execution execution(*engine);
            for (Shapes const& shapes : each.inferences) check_inference(execution, shapes);
        }
    }
}

TEST(a_model_and_an_engine_of_format_1_still_take_a_shape_input) {
    for (Case const& each : CASES) {
        Network network = each.first_form(ANY);
        network.stored = each.fields;
        network.stored->emplace("format_version", 1);
        auto engine = Engine::build(network);
        CHECK(engine->output_count() == each.output_count);
        Execution execution(*engine);
        for (Shapes const& shapes : each.inferences) check_inference(execution, shapes);
    }
}

TEST(inputs_of_two_types_give_fp32) {
    for (Case const& each : CASES) {
        if (each.inferences[0].inputs.size() < 2) continue;
        for (auto [tactic, first, second] : {std::tuple{CUFFT, DataType::kFLOAT, DataType::kHALF},
                                             {CUFFT, DataType::kBF16, DataType::kHALF},
                                             {ANY, DataType::kHALF, DataType::kFLOAT}}) {
            Network network = each.network(tactic, first);
            network.second_dtype = second;
            auto engine = Engine::build(network);
            Execution execution(*engine);
            check_inference(execution, each.inferences[0]);
        }
    }
}

TEST(the_workspace_is_for_the_longest_free_length) {
    Network network{
        "Fft", {{"axes", 0}, {"lengths", -1}, {"modes", 2}, {"lengths_in_shape", 1}}, {}, {}};
    Shapes const longest = Shapes{4, 2}.with_lengths({1 << 16});
    network.tactic = CUFFT;
    network.cover(Shapes{4, 2}.with_lengths({4})), network.cover(longest);
    CHECK(Engine::build(network)->workspace_bytes > (1 << 20) + (8 * 8 << 16));
}

TEST(every_operator_takes_half_and_bfloat_at_their_own_alignment) {
    for (Case const& each : CASES) {
        for (DataType dtype : {DataType::kHALF, DataType::kBF16}) {
            auto engine = each.engine(CUFFT, dtype);
            Execution execution(*engine);
            check_inference(execution, each.inferences[0], 2);
        }
    }
}

TEST(every_operator_takes_an_empty_batch) {
    for (Case each : CASES) {
        Shapes& empty = each.inferences[1] = each.inferences[0];
        empty.inputs[0][0] = 0;
        if (each.op == std::string("ComplexMulConj")) empty.inputs[1][1] = 0;
        auto engine = each.engine(CUFFT);
        Execution execution(*engine);
        check_inference(execution, empty);
    }
}

TEST(every_operator_is_captured_and_replayed_after_a_warm_up) {
    for (Case const& each : CASES) {
        for (int32_t tactic : {CUFFT, ANY}) {
            auto engine = each.engine(tactic);
            Execution execution(*engine);
            for (Shapes const& shapes : each.inferences) check_inference(execution, shapes);
            Bindings const bindings(*engine, each.inferences[0]);
            Graph(execution, bindings).check_replay(1);
        }
    }
}

TEST(no_operator_plans_in_enqueue_or_leaves_anything_behind) {
    long const live = stand_in_count("live objects");
    for (Case const& each : CASES) {
        auto engine = each.engine(ANY);
        Execution execution(*engine);
        Bindings const first(*engine, each.inferences[0]), second(*engine, each.inferences[1]);
        for (Shapes const& shapes : each.inferences)
            CHECK(execution.layer->change_shape(engine->describe(shapes)));
        long const before = slow_calls();
        for (auto* bindings : {&first, &second, &first}) CHECK(execution.enqueue(*bindings));
        CHECK(slow_calls() == before);
    }
    CHECK(stand_in_count("live objects") == live);
}

TEST(a_new_signal_length_loads_no_new_kernel) {
    for (Case const& each : CASES) {
        if (each.fields.count("frame_length") == 0) continue;
        auto engine = each.engine(ONE_PASS);
        Execution execution(*engine);
        check_inference(execution, each.inferences[0]);
        long const before = stand_in_count("modules loaded");
        CHECK(before > 0);
        CHECK(execution.layer->change_shape(engine->describe(each.inferences[1])));
        CHECK(stand_in_count("modules loaded") == before);
    }
}

// As after a Reshape with a -1, whose result TensorRT bounds only loosely.
TEST(bounds_that_no_input_can_reach_still_give_the_workspace) {
    Shapes const usual = Shapes{1, 3, 9, 2}.with_input({16}),
                 largest = Shapes{4, 900, 9, 2}.with_input({16});
    Network network{"Istft", {{"frame_length", 16}, {"hop_length", 4}}, {}, {}};
    network.cover(usual), network.cover(largest);
    size_t const workspace_bytes = Engine::build(network)->workspace_bytes;
    network.cover(Shapes{4, 900, 50, 7}.with_input({99}));
    auto engine = Engine::build(network);
    CHECK(engine->workspace_bytes == workspace_bytes);
    Execution execution(*engine);
    check_inference(execution, largest);
}

TEST(a_product_has_no_tactics_and_no_workspace) {
    auto engine = CASES.back().engine(ANY);
    CHECK(engine->tactics.empty() && engine->workspace_bytes == 0);
}
