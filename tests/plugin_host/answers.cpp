#include "answers.hpp"

#include <cmath>
#include <cstring>
#include <random>

#include "reference.hpp"

namespace {

template <class Stored>
void append(std::string& bytes, Stored value) {
    bytes.append(reinterpret_cast<char const*>(&value), sizeof value);
}

Numbers decode(DataType dtype, std::string const& bytes) {
    Numbers values;
    for (size_t at = 0; at < bytes.size(); at += dtype == DataType::kFLOAT ? 4 : 2) {
        float single = 0;
        _Float16 half;
        std::memcpy(&half, &bytes[at], 2);
        if (dtype == DataType::kFLOAT) std::memcpy(&single, &bytes[at], 4);
        if (dtype == DataType::kBF16)
            std::memcpy(reinterpret_cast<char*>(&single) + 2, &bytes[at], 2);
        values.push_back(dtype == DataType::kHALF ? double(half) : single);
    }
    return values;
}

}  // namespace

Inputs noise(Network const& network, Shapes const& shapes, double offset, unsigned seed) {
    std::mt19937 random(seed);
    Inputs inputs;
    for (Shape const& shape : shapes.inputs) {
        // An inverse STFT divides by its window, so that keeps away from zero.
        bool const is_window = network.op == "Istft" && !inputs.empty();
        std::uniform_real_distribution<float> range(is_window ? 0.25 : -1, 1);
        DataType const dtype = network.input_dtype(inputs.size());
        std::string& bytes = inputs.emplace_back();
        for (size_t left = volume(shape); left > 0; --left) {
            float const value = float(offset) + range(random);
            if (dtype == DataType::kFLOAT) append(bytes, value);
            if (dtype == DataType::kHALF) append(bytes, _Float16(value));
            if (dtype == DataType::kBF16)
                append(bytes, uint16_t(__builtin_bit_cast(uint32_t, value) >> 16));
        }
    }
    return inputs;
}

void check_answer(Network const& network, Shapes const& shapes, Inputs const& inputs,
                  std::string const& output) {
    std::vector<Numbers> numbers;
    for (std::string const& input : inputs)
        numbers.push_back(decode(network.input_dtype(numbers.size()), input));
    auto const expected = reference(network.op, network.fields, shapes, numbers);
    DataType const dtype = network.output_dtype();
    auto const got = decode(dtype, output);
    CHECK(got.size() == expected.size());
    double difference = 0, size = 0;
    for (size_t at = 0; at < got.size(); ++at) {
        difference += std::pow(got[at] - expected[at], 2), size += std::pow(expected[at], 2);
    }
    double const limit = dtype == DataType::kFLOAT ? 1e-6 : dtype == DataType::kHALF ? 6e-4 : 5e-3;
    CHECK(std::sqrt(difference) <= limit * std::sqrt(size));
}

void check_inference(Execution& execution, Shapes const& shapes, size_t shift) {
    Network const& network = execution.engine.network;
    Inputs const inputs = noise(network, shapes);
    check_answer(network, shapes, inputs, execution.infer(shapes, inputs, shift));
}
