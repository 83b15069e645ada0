// The objects that TensorRT gives to a plugin library, on NVIDIA's own headers.

#pragma once

#include <NvInferRuntime.h>

#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

using namespace nvinfer1;

using Shape = std::vector<int64_t>;

// All that decides the shapes of a layer's outputs.
struct Shapes {
    Shapes() = default;
    Shapes(Shape input) : inputs{std::move(input)} {}
    Shapes(std::initializer_list<int64_t> input) : Shapes(Shape(input)) {}

    Shapes with_input(Shape second) const;
    Shapes with_lengths(Shape values) const;
    bool operator!=(Shapes const& other) const {
        return inputs != other.inputs || lengths != other.lengths;
    }

    std::vector<Shape> inputs;
    // The free lengths. With none, there is no input for them.
    Shape lengths;
};

Dims to_dims(Shape const& shape);

// The shape of the empty input that gives these lengths.
Shape empty_shape(Shape lengths);

// Opens the library as trtexec's --staticPlugins does, so that it registers itself.
void open_library(char const* path);

// The library's entry point of that name.
void* library_symbol(char const* name);

// The creators that it has registered, and the one of a name and version, or null.
std::vector<IPluginCreatorInterface*> const& registered();
IPluginCreatorInterface* find_creator(std::string const& name, std::string const& version);

// The finder of a logger other than the global one.
ILoggerFinder& other_logger_finder();

// Takes what has been logged, as a warning or worse, since the last call.
std::string take_log();

// Whether that holds `text`.
bool logged(std::string const& text);

// An attribute, as the ONNX parser hands it on.
struct Value {
    Value(int32_t one) : Value({one}) {}
    Value(std::initializer_list<int32_t> list) : Value(std::vector(list)) {}
    Value(std::vector<int32_t> const& list);
    Value(float number);
    Value(char const* text);
    Value(PluginFieldType type, void const* data, int32_t length);

    bool operator==(Value const& other) const { return type == other.type && bytes == other.bytes; }
    template <class Number>
    Number at(size_t index) const {
        Number number;
        std::memcpy(&number, &bytes.at(index * sizeof number), sizeof number);
        return number;
    }

    PluginFieldType type;
    int32_t length;
    std::string bytes;
};

using Values = std::map<std::string, Value>;

// Fields, and the storage that they point to.
class Fields {
public:
    Fields(Values const& values = {});
    explicit Fields(PluginFieldCollection const& collection);
    Fields(Fields const&) = delete;

    void add(std::string const& name, Value const& value);
    PluginFieldCollection const* get();
    Values values() const;

private:
    std::deque<std::string> names, contents;
    std::vector<PluginField> fields;
    PluginFieldCollection collection;
};

// Symbolic axis lengths, as formulas in the layer's shapes.
class Symbols : public IExprBuilder {
public:
    Symbols();
    ~Symbols() override;

    // Where these have -1, the value is not a constant.
    DimsExprs input(Shape const& shape, size_t number = 0);
    DimsExprs shape_input(Shape const& values);
    DimsExprs empty_input(Shape const& lengths);
    static Shape evaluate(DimsExprs const& output, Shapes const& shapes);

private:
    struct Builder;

    DimsExprs formulas(Shape const& declared, std::function<Shape(Shapes const&)> const& actual);

    Builder* builder;
};
