// What engines store. Users keep their engines, so a format that is listed here opens for good.

#include "engine.hpp"

namespace {

Values const FORMAT_1{
    {"format_version", 1}, {"normalized", 1}, {"onesided", 1}, {"signal_ndim", 3}};
std::string const FORMAT_1_BYTES(
    "\1\0\0\0"
    "\1\0\0\0"
    "\1\0\0\0"
    "\3\0\0\0",
    16);

int64_t const LONG = int64_t(1) << 33;

std::map<std::string, Values> const FORMAT_1_BY_OPERATOR{
    {"Irfft", FORMAT_1},
    {"ComplexMul", {{"format_version", 1}}},
    {"ComplexMulConj", {{"format_version", 1}}},
    {"Fft",
     {{"format_version", 1},
      {"axes", {1, -1}},
      {"lengths", {-1, 20}},
      {"inverse", 1},
      {"real_input", 0},
      {"onesided", 1},
      {"norm", "ortho"},
      {"scale", 0.1f},
      {"modes", {3, 4}},
      {"negative_modes", {2, 0}},
      {"perm", {0, 2, 1}}}},
    {"Stft",
     {{"format_version", 1},
      {"frame_length", 400},
      {"hop_length", 160},
      {"pad_length", 200},
      {"norm", "forward"},
      {"scale", -2.f},
      {"perm", {1, 0}},
      {"pad_mode", "reflect"}}},
    {"Istft",
     {{"format_version", 1},
      {"frame_length", 16},
      {"hop_length", 4},
      {"pad_length", 6},
      {"norm", "backward"},
      {"scale", 1.f},
      {"length", Value(PluginFieldType::kINT64, &LONG, 1)},
      {"envelope", 0}}},
    {"SpectralFilter", {{"format_version", 1}, {"axes", 2}, {"lengths", 0}, {"scale", 3.f}}},
};

IPluginCreatorV3One& v3_creator(std::string const& op = "Irfft") {
    return *static_cast<IPluginCreatorV3One*>(find_creator(op, "1"));
}

std::unique_ptr<IPluginV3> restore(Values const& stored, std::string const& op = "Irfft") {
    return std::unique_ptr<IPluginV3>(
        v3_creator(op).createPlugin("layer", Fields(stored).get(), TensorRTPhase::kRUNTIME));
}

}  // namespace

TEST(the_parser_is_asked_for_three_integer_fields) {
    PluginFieldCollection const* declared = v3_creator().getFieldNames();
    std::vector<std::string> names;
    for (int32_t f = 0; f < declared->nbFields; ++f) {
        CHECK(declared->fields[f].type == PluginFieldType::kINT32);
        names.push_back(declared->fields[f].name);
    }
    CHECK(names == std::vector<std::string>{"normalized", "onesided", "signal_ndim"});
}

TEST(stored_fields_of_each_format_open_whole) {
    auto saved = [](std::unique_ptr<IPluginV3> const& plugin) {
        CHECK(plugin != nullptr);
        auto* runtime = static_cast<IPluginV3OneRuntime*>(
            plugin->getCapabilityInterface(PluginCapabilityType::kRUNTIME));
        return Fields(*runtime->getFieldsToSerialize()).values();
    };
    for (auto const& [op, format_1] : FORMAT_1_BY_OPERATOR) {
        Values format_2 = format_1;
        format_2.at("format_version") = 2;
        CHECK(saved(restore(format_1, op)) == format_2);
        if (op == "Fft") format_2.emplace("lengths_in_shape", 1);
        CHECK(saved(restore(format_2, op)) == format_2);
    }
}

TEST(a_later_format_is_refused_before_its_fields_are_read) {
    CHECK(!restore({{"a_later_field", 7}, {"format_version", 3}}) && logged("format 3"));
}

#if HOST_MAJOR == 10
TEST(stored_bytes_of_each_format_open_whole_and_damaged_ones_are_refused) {
    auto* creator = static_cast<IPluginCreator*>(find_creator("Irfft", "1-v2"));
    auto restore_bytes = [&](std::string const& bytes) {
        return std::unique_ptr<IPluginV2>(
            creator->deserializePlugin("layer", bytes.data(), bytes.size()));
    };
    std::string const format_2 = "\2" + FORMAT_1_BYTES.substr(1);
    for (std::string const& stored : {FORMAT_1_BYTES, format_2}) {
        auto plugin = restore_bytes(stored);
        CHECK(plugin != nullptr);
        std::string again(plugin->getSerializationSize(), '?');
        plugin->serialize(again.data());
        CHECK(again == format_2);
    }

    for (size_t size : {0, 3, 12, 15})
        CHECK(!restore_bytes(FORMAT_1_BYTES.substr(0, size)) && logged("damaged"));
    CHECK(!restore_bytes("\3" + FORMAT_1_BYTES.substr(1)) && logged("format 3"));
}
#endif
