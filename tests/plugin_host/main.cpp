// Plays TensorRT for the plugin library, on a GPU or on the stand-ins.
//
//     host LIBRARY test [WORD]    runs the tests, or those whose names hold WORD
//     host LIBRARY run v3|v2 OP DTYPE FIELD=VALUE... SHAPE:INPUT[:SHAPE:INPUT]:LENGTHS:OUTPUT...
//
// `run` builds one engine whose profile spans the shapes, takes each set of raw INPUT files to its
// OUTPUT file, and prints the output's shape. A SHAPE is as 2x3x4, and so are any free LENGTHS.
// A VALUE is as 1,2 or 0.5 or ortho.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "engine.hpp"

namespace {

std::vector<std::string> split(std::string const& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
}

int run_tests(std::string const& word) {
    int passed = 0, failed = 0, skipped = 0;
    for (Test const& test : all_tests()) {
        if (std::string(test.name).find(word) == std::string::npos) continue;
        try {
            test.body();
            // A strategy that fails hands over with a warning, which must not pass unseen.
            if (std::string log = take_log(); !log.empty())
                throw std::runtime_error("it logged " + log);
            ++passed, std::cout << "ok       " << test.name << std::endl;
        } catch (Skipped const& skip) {
            ++skipped, std::cout << "skipped  " << test.name << ": " << skip.reason << std::endl;
        } catch (std::exception const& error) {
            ++failed, std::cout << "FAILED   " << test.name << ": " << error.what() << "\n"
                                << take_log() << std::endl;
        }
    }
    std::cout << passed << " passed, " << failed << " failed, " << skipped << " skipped\n";
    return failed > 0 || passed == 0;
}

Shape parse_shape(std::string const& text) {
    Shape shape;
    for (auto const& len : split(text, 'x')) shape.push_back(std::stoll(len));
    return shape;
}

Value parse_value(std::string const& text) {
    if (std::isalpha(text.at(0))) return text.c_str();
    if (text.find('.') != std::string::npos) return std::stof(text);
    std::vector<int32_t> list;
    for (auto const& item : split(text, ',')) list.push_back(std::stoi(item));
    return list;
}

struct Inference {
    explicit Inference(std::vector<std::string> const& parts) : output_path(parts.back()) {
        shapes.lengths = parse_shape(parts.at(parts.size() - 2));
        for (size_t at = 0; at + 2 < parts.size(); at += 2) {
            std::ostringstream bytes;
            bytes << std::ifstream(parts[at + 1], std::ios::binary).rdbuf();
            shapes.inputs.push_back(parse_shape(parts[at]));
            inputs.push_back(bytes.str());
        }
    }

    Shapes shapes;
    Inputs inputs;
    std::string output_path;
};

void run_files(std::vector<std::string> const& words) {
    std::map<std::string, DataType> const dtypes{
        {"float32", DataType::kFLOAT}, {"float16", DataType::kHALF}, {"bfloat16", DataType::kBF16}};
    Generation const generation = words[0] == "v2" ? Generation::V2 : Generation::V3;
    Network network{words.at(1), {}, {}, {}, dtypes.at(words.at(2)), generation};
    std::vector<Inference> inferences;
    for (auto word = words.begin() + 3; word != words.end(); ++word) {
        if (auto parts = split(*word, ':'); parts.size() > 1) {
            network.cover(inferences.emplace_back(parts).shapes);
        } else {
            network.fields.emplace(split(*word, '=').at(0), parse_value(split(*word, '=').at(1)));
        }
    }

    auto engine = Engine::build(network);
    Execution execution(*engine);
    for (auto const& [shapes, inputs, output_path] : inferences) {
        std::ofstream(output_path, std::ios::binary) << execution.infer(shapes, inputs);
        for (int64_t len : engine->output_shape(shapes)) std::cout << len << ' ';
        std::cout << '\n';
    }
}

}  // namespace

int main(int count, char** arguments) try {
    std::vector<std::string> const words(arguments + 1, arguments + count);
    CHECK(words.size() >= 2 && (words[1] == "test" || words[1] == "run"));
    // Or cuFFT would serve most shapes while our kernels compile. The tests of that set it to 1.
    setenv("DFTOPS_BACKGROUND", "0", 0);
    open_library(words[0].c_str());
    OnDevice device(0);
    if (words[1] == "test") return run_tests(words.size() > 2 ? words[2] : "");
    run_files({words.begin() + 2, words.end()});
    std::cerr << take_log();
} catch (std::exception const& error) {
    std::cerr << error.what() << '\n' << take_log();
    return 1;
}
