// The layers give the right answers.

#include <algorithm>

#include "answers.hpp"

namespace {

Shape spectrum_of(Shape shape) {
    shape.back() = shape.back() / 2 + 1;
    shape.push_back(2);
    return shape;
}

// Both operators, on each of the signal shapes, from one engine each.
void check_both(Network network, std::vector<Shape> const& signals) {
    for (char const* op : {"Rfft", "Irfft"}) {
        std::vector<Shape> shapes = signals;
        if (op == std::string("Irfft"))
            std::transform(shapes.begin(), shapes.end(), shapes.begin(), spectrum_of);
        network.op = op, network.max = {};
        for (Shape const& shape : shapes) network.cover(shape);
        auto engine = Engine::build(network);
        Execution execution(*engine);
        for (Shape const& shape : shapes) check_inference(execution, shape);
    }
}

Network with(Values fields, int32_t tactic, DataType dtype = DataType::kFLOAT) {
    return {"", std::move(fields), {}, {}, dtype, Generation::V3, tactic};
}

}  // namespace

TEST(every_field_has_a_default) { check_both(with({}, ANY), {{3, 10}}); }

TEST(one_to_three_axes_of_any_length) {
    for (int32_t tactic : {CUFFT, ANY}) {
        check_both(with({{"signal_ndim", 1}}, tactic), {{1}, {2}, {45}, {131}});
        check_both(with({{"signal_ndim", 2}}, tactic),
                   {{2, 3, 1, 4}, {1, 2, 7, 1}, {3, 1, 17, 22}});
        check_both(with({{"signal_ndim", 3}}, tactic), {{2, 1, 1, 1}, {1, 4, 1, 6}, {2, 3, 5, 8}});
    }
}

TEST(the_highest_rank_has_five_leading_axes) {
    check_both(with({{"signal_ndim", 2}}, CUFFT), {{2, 1, 2, 1, 3, 4, 6}});
}

TEST(normalized_means_ortho_scaling) {
    for (int32_t tactic : {CUFFT, ANY})
        check_both(with({{"signal_ndim", 2}, {"normalized", 1}}, tactic), {{2, 6, 10}});
}

TEST(half_and_bfloat_take_any_length) {
    for (DataType dtype : {DataType::kHALF, DataType::kBF16}) {
        for (int32_t tactic : {CUFFT, ANY})
            check_both(with({{"signal_ndim", 2}}, tactic, dtype), {{3, 12, 20}});
    }
}

TEST(half_does_not_overflow_before_it_is_scaled) {
    for (int32_t tactic : {CUFFT, ANY}) {
        Network network = with({{"signal_ndim", 2}, {"normalized", 1}}, tactic, DataType::kHALF);
        network.op = "Rfft", network.min = network.max = {12, 20};
        auto engine = Engine::build(network);
        Inputs const input = noise(network, network.max, 1000);  // its sum is 240000
        check_answer(network, network.max, input, Execution(*engine).infer(network.max, input));
    }
}

TEST(empty_tensors_pass_and_a_sum_of_nothing_is_zero) {
    check_both(with({{"signal_ndim", 2}}, CUFFT), {{0, 4, 6}, {2, 0, 6}, {2, 4, 0}, {2, 4, 6}});
}

TEST(tensors_need_no_more_than_their_own_alignment) {
    for (int32_t tactic : {CUFFT, ANY}) {
        for (Shape const& shape : {Shape{3, 10}, Shape{3, 6, 2}}) {
            Network network = with({}, tactic);
            network.op = shape.size() == 2 ? "Rfft" : "Irfft", network.min = network.max = shape;
            auto engine = Engine::build(network);
            Execution execution(*engine);
            check_inference(execution, shape, 4);
        }
    }
}

TEST(every_offered_tactic_is_right) {
    Shape const shape{3, 12, 20};
    auto const tactics = Engine::build({"Rfft", {{"signal_ndim", 2}}, shape, shape})->tactics;
    CHECK(tactics.size() > 3 && tactics.size() <= 6);
    CHECK(std::vector(tactics.begin(), tactics.begin() + 3) ==
          std::vector<int32_t>{CUFFT, ONE_PASS, MULTI_PASS});
    for (int32_t tactic : tactics) check_both(with({{"signal_ndim", 2}}, tactic), {shape});
}

TEST(a_tactic_that_declines_a_later_shape_hands_over) {
    check_both(with({}, ONE_PASS), {{2, 360}, {2, 2 * 131}});
    CHECK(Engine::build({"Rfft", {}, {2, 131}, {2, 131}})->tactics == std::vector<int32_t>{CUFFT});
}

#if HOST_MAJOR == 10
TEST(the_older_generation_gives_the_same_answers) {
    for (DataType dtype : {DataType::kFLOAT, DataType::kHALF}) {
        Network network = with({{"signal_ndim", 2}}, ANY, dtype);
        network.generation = Generation::V2;
        check_both(network, {{3, 12, 20}, {0, 12, 20}, {1, 1, 4}});
        check_both(network, {{3, 12, 20}});
    }
}
#endif
