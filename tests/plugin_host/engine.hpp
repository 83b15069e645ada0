// A network of one plugin layer, driven in the order that TensorRT documents.

#pragma once

#include <memory>

#include "gpu.hpp"
#include "tensorrt.hpp"

enum class Generation { V3, V2 };

// The ids that engines store.
enum Tactic : int32_t { ANY = 0, CUFFT = 1, ONE_PASS = 2, MULTI_PASS = 3 };

struct Network {
    std::string op;
    Values fields;
    Shapes min, max;
    DataType dtype = DataType::kFLOAT;
    Generation generation = Generation::V3;
    int32_t tactic = ANY;
    // What the builder times, if not `max`.
    std::optional<Shapes> opt = {};
    // Of the second input, if it is not `dtype`.
    std::optional<DataType> second_dtype = {};
    // What the engine holds in place of the builder's fields, as one of an earlier release does.
    std::optional<Values> stored = {};
    // Whether its layers are those that the builder times, which were never serialised.
    bool is_in_builder = false;

    DataType input_dtype(size_t number) const {
        return number == 0 ? dtype : second_dtype.value_or(dtype);
    }
    DataType output_dtype() const { return input_dtype(1) == dtype ? dtype : DataType::kFLOAT; }
    // Whether an empty input gives the lengths. Otherwise a shape input gives any.
    bool has_lengths_in_shape() const { return fields.count("lengths_in_shape"); }

    // Widens the profile to take `shapes`. The first are the optimal ones.
    void cover(Shapes const& shapes);
};

// What a plugin is told of its inputs and outputs. A shape input is not among them.
template <class Description>
struct Tensors {
    std::vector<Description> in, out;
};

// The bytes of each input.
using Inputs = std::vector<std::string>;

// What an execution context holds of the plugin.
class Layer {
public:
    virtual ~Layer() = default;
    virtual bool set_tactic(int32_t) { return false; }
    virtual bool change_shape(Tensors<PluginTensorDesc> const& tensors) = 0;
    virtual bool enqueue(Tensors<PluginTensorDesc> const& tensors, void const* const* inputs,
                         void* const* outputs, void* workspace, CUstream stream) = 0;
};

// Builds, serialises and deserialises. Nothing of the builder's plugins survives.
class Engine {
public:
    static std::unique_ptr<Engine> build(Network const& network);
    virtual ~Engine() = default;
    virtual std::unique_ptr<Layer> attach() = 0;

    Tensors<PluginTensorDesc> describe(Shapes const& shapes) const;
    size_t output_count() const { return output_formulas.size(); }
    Shape output_shape(Shapes const& shapes, size_t number = 0) const {
        return Symbols::evaluate(output_formulas.at(number), shapes);
    }

    Network const network;
    std::vector<int32_t> tactics;
    size_t workspace_bytes = 0;

protected:
    explicit Engine(Network const& network);

    // With -1 for each free size.
    Tensors<DynamicPluginTensorDesc> profile() const;

    Symbols symbols;
    std::vector<DimsExprs> input_formulas, shape_input_formulas, output_formulas;
};

// One inference's tensors on the device.
struct Bindings {
    Bindings(Engine const& engine, Shapes const& shapes, size_t shift = 0);

    void write(Stream const& stream, Inputs const& bytes) const;

    Shapes shapes;
    std::deque<Memory> inputs;
    Memory output;
};

class Execution {
public:
    explicit Execution(Engine& engine, unsigned stream_flags = CU_STREAM_NON_BLOCKING);

    // As enqueueV3: the plugin hears of a change of shape or address, and is then enqueued.
    bool enqueue(Bindings const& bindings);
    // Runs from and to the host, on a dirty workspace, and checks that the inputs are left alone.
    std::string infer(Shapes const& shapes, Inputs const& inputs, size_t shift = 0);

    Engine& engine;
    Stream stream;
    std::unique_ptr<Layer> layer;
    Memory workspace;

private:
    Shapes latest_shapes;
    void* latest_address = nullptr;
};

std::unique_ptr<Engine> build_v3(Network const& network);
std::unique_ptr<Engine> build_v2(Network const& network);
