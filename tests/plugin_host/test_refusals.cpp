// Bad input gets a failure and a message, and never ends the process.

#include "engine.hpp"

namespace {

std::unique_ptr<IPluginV3> create(char const* op, PluginFieldCollection const* fields) {
    auto* creator = static_cast<IPluginCreatorV3One*>(find_creator(op, "1"));
    return std::unique_ptr<IPluginV3>(
        creator->createPlugin("my_layer", fields, TensorRTPhase::kBUILD));
}

IPluginV3OneBuild& builder(IPluginV3& plugin) {
    return *static_cast<IPluginV3OneBuild*>(
        plugin.getCapabilityInterface(PluginCapabilityType::kBUILD));
}

bool refuses_field(char const* name, int32_t value) {
    return !create("Rfft", Fields({{name, value}}).get());
}

bool refuses_shape(char const* op, Shape const& shape, int32_t input_count = 1) {
    Symbols symbols;
    DimsExprs const inputs[] = {symbols.input(shape), symbols.input(shape)};
    DimsExprs output;
    auto plugin = create(op, Fields({{"signal_ndim", 2}}).get());
    return builder(*plugin).getOutputShapes(inputs, input_count, nullptr, 0, &output, 1, symbols) !=
           0;
}

}  // namespace

TEST(meaningless_values_are_refused_with_the_layer_and_the_reason) {
    CHECK(refuses_field("onesided", 0) &&
          logged("Rfft layer \"my_layer\": onesided is 0; it must be 1"));
    CHECK(refuses_field("normalized", 2) && logged("normalized is 2"));
    CHECK(refuses_field("signal_ndim", 0) && logged("must be 1, 2 or 3"));
    CHECK(refuses_field("signal_ndim", 4) && logged("must be 1, 2 or 3"));
    CHECK(refuses_field("axis", 1) && logged("no attribute \"axis\""));
    CHECK(!create("Fft", nullptr) && logged("\"axes\" is missing"));
    CHECK(!create("Fft", Fields({{"axes", 0}, {"norm", "none"}}).get()) &&
          logged("norm is \"none\""));
}

TEST(fields_are_type_checked) {
    float const real = 2;
    int32_t const two[] = {2, 2};
    int64_t const wide = 2, too_wide = (int64_t(1) << 32) + 2;
    auto accepts = [](PluginFieldType type, void const* data, int32_t length) {
        Fields fields;
        fields.add("signal_ndim", Value(type, data, length));
        return create("Rfft", fields.get()) != nullptr;
    };
    CHECK(!accepts(PluginFieldType::kFLOAT32, &real, 1) && logged("must be an integer"));
    CHECK(!accepts(PluginFieldType::kINT32, two, 2) && logged("must be an integer"));
    CHECK(!accepts(PluginFieldType::kINT16, two, 1) && logged("has PluginFieldType 4"));
    CHECK(!accepts(PluginFieldType::kINT64, &too_wide, 1) && logged("must be 1, 2 or 3"));
    CHECK(accepts(PluginFieldType::kINT64, &wide, 1));

    PluginField const hollow("signal_ndim", nullptr, PluginFieldType::kINT32, 1);
    PluginFieldCollection const collection{1, &hollow};
    CHECK(!create("Rfft", &collection) && logged("null pointer"));
    CHECK(create("Rfft", nullptr) != nullptr);
}

TEST(shapes_that_do_not_suit_the_operator_are_refused) {
    CHECK(refuses_shape("Rfft", {8}) && logged("needs rank 2 or more, but has 1"));
    CHECK(refuses_shape("Irfft", {4, -1, 3}) && logged("must end in an axis of 2"));
    CHECK(refuses_shape("Rfft", {1, 1, 1, 1, 1, 1, 4, 4}) && logged("rank 9"));
    CHECK(refuses_shape("Rfft", {4, 4}, 2) && logged("takes 1 input(s), but was given 2"));
}

TEST(lengths_must_come_as_the_fields_say_and_as_many_as_are_free) {
    auto plugin = create("Fft", Fields({{"axes", 0}, {"lengths", -1}}).get());
    Symbols symbols;
    DimsExprs const inputs[] = {symbols.input({8, 2}), symbols.input({1})};
    DimsExprs const two = symbols.shape_input({-1, -1});
    DimsExprs output;
    auto refuses = [&](int32_t input_count, int32_t shape_input_count) {
        return builder(*plugin).getOutputShapes(inputs, input_count, &two, shape_input_count,
                                                &output, 1, symbols) != 0;
    };
    CHECK(refuses(2, 0) && logged("with lengths_in_shape=1"));
    CHECK(refuses(1, 0) && logged("has 0 values, but the attributes leave 1 free"));
    CHECK(refuses(1, 1) && logged("has 2 values"));

    plugin = create("Fft", Fields({{"axes", 0}, {"lengths", -1}, {"lengths_in_shape", 1}}).get());
    CHECK(refuses(1, 1) && logged("takes 2 input(s), but was given 1"));
    CHECK(refuses(2, 0) && logged("has 0 values, but the attributes leave 1 free"));
    CHECK(!create("Fft", Fields({{"axes", 0}, {"lengths_in_shape", 2}}).get()) &&
          logged("must be 0 or 1"));
}

TEST(inputs_that_do_not_suit_each_other_or_the_output_are_refused) {
    Shapes const even = Shapes{4, 2}.with_input({4, 2});
    auto engine = Engine::build({"ComplexMul", {}, Shapes{1, 2}.with_input({1, 2}), even});
    Execution execution(*engine);
    CHECK(!execution.enqueue(Bindings(*engine, Shapes{3, 2}.with_input({4, 2}))) &&
          logged("do not broadcast"));
    auto tensors = engine->describe(even);
    tensors.out[0].dims.d[0] = 3;
    CHECK(!execution.layer->change_shape(tensors) && logged("these inputs give [4, 2]"));
}

TEST(a_free_last_axis_is_checked_when_it_is_known) {
    auto engine =
        Engine::build({"Irfft", {}, {3, 1}, {3, 2}, DataType::kFLOAT, Generation::V3, CUFFT});
    CHECK(!Execution(*engine).enqueue(Bindings(*engine, {3, 1})) && logged("ends in one of 1"));
}

TEST(only_linear_floats_of_one_type_are_supported) {
    auto plugin = create("Rfft", nullptr);
    auto supports = [&](DataType in, DataType out, TensorFormat format) {
        DynamicPluginTensorDesc tensors[2]{};
        tensors[0].desc.type = in, tensors[1].desc.type = out, tensors[1].desc.format = format;
        return builder(*plugin).supportsFormatCombination(1, tensors, 1, 1);
    };
    CHECK(supports(DataType::kHALF, DataType::kHALF, TensorFormat::kLINEAR));
    CHECK(!supports(DataType::kHALF, DataType::kFLOAT, TensorFormat::kLINEAR));
    CHECK(!supports(DataType::kHALF, DataType::kHALF, TensorFormat::kCHW2));
    CHECK(!supports(DataType::kINT8, DataType::kINT8, TensorFormat::kLINEAR));

    DataType in = DataType::kFLOAT, out;
    CHECK(builder(*plugin).getOutputDataTypes(&out, 1, &in, 1) == 0);
    plugin.reset(plugin->clone());
    CHECK(!supports(DataType::kHALF, DataType::kHALF, TensorFormat::kLINEAR));  // it could overflow
    CHECK(supports(DataType::kFLOAT, DataType::kFLOAT, TensorFormat::kLINEAR));

    in = DataType::kINT32;
    CHECK(builder(*plugin).getOutputDataTypes(&out, 1, &in, 1) != 0 && logged("cast the input"));
}

TEST(a_builder_may_keep_mixed_types_or_widen_them_but_not_narrow_them) {
    auto plugin = create("SpectralFilter",
                         Fields({{"axes", 0}, {"lengths", -1}, {"lengths_in_shape", 1}}).get());
    DataType const half = DataType::kHALF, single = DataType::kFLOAT, index = DataType::kINT64;
    DataType const declared[] = {half, single, index};
    DataType out;
    CHECK(builder(*plugin).getOutputDataTypes(&out, 1, declared, 3) == 0 && out == single);
    auto supports = [&](std::vector<DataType> const& types) {
        DynamicPluginTensorDesc tensors[4]{};
        for (int32_t at = 0; at < 4; ++at) {
            tensors[at].desc.type = types[at];
            if (!builder(*plugin).supportsFormatCombination(at, tensors, 3, 1)) return false;
        }
        return true;
    };
    CHECK(supports({half, single, index, single}) && supports({single, single, index, single}));
    CHECK(!supports({half, half, index, single}) && !supports({half, single, index, half}));
    CHECK(!supports({single, single, single, single}));
}

TEST(an_unknown_tactic_and_a_missing_workspace_are_refused) {
    auto plugin = create("Rfft", nullptr);
    auto* runtime = static_cast<IPluginV3OneRuntime*>(
        plugin->getCapabilityInterface(PluginCapabilityType::kRUNTIME));
    CHECK(runtime->setTactic(99) != 0 && logged("tactic 99"));

    auto engine = Engine::build({"Rfft", {}, {8}, {8}, DataType::kFLOAT, Generation::V3, CUFFT});
    engine->workspace_bytes = 0;
    CHECK(!Execution(*engine).enqueue(Bindings(*engine, {8})) &&
          logged("workspace is a null pointer"));
}

TEST(the_entry_points_agree_with_the_registry_and_use_the_finder) {
    CHECK(registered().size() == (HOST_MAJOR == 10 ? 10 : 8));
    CHECK(reinterpret_cast<int (*)()>(library_symbol("dftops_register_plugins"))() == 1);

    auto* set_finder =
        reinterpret_cast<void (*)(ILoggerFinder*)>(library_symbol("setLoggerFinder"));
    auto* get_creators = reinterpret_cast<IPluginCreatorInterface* const* (*)(int32_t&)>(
        library_symbol("getCreators"));
    int32_t count = -1;
    set_finder(&other_logger_finder());
    auto* first = get_creators(count);
    bool const is_refused = refuses_field("onesided", 0);
    set_finder(nullptr);
    CHECK(count == 8 && first[0] == find_creator("Rfft", "1") &&
          first[1] == find_creator("Irfft", "1"));
    CHECK(is_refused && logged("through the finder: [dftops] Rfft"));
}
