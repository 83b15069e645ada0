#include "engine.hpp"

namespace {

// Where the two differ, the size is free.
Shape declared(Shape min, Shape const& max) {
    for (size_t axis = 0; axis < min.size(); ++axis) {
        if (min[axis] != max[axis]) min[axis] = -1;
    }
    return min;
}

void widen(Shape& min, Shape& max, Shape const& shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        min[axis] = std::min(min[axis], shape[axis]), max[axis] = std::max(max[axis], shape[axis]);
    }
}

PluginTensorDesc linear(Shape const& shape, DataType dtype) {
    return {to_dims(shape), dtype, TensorFormat::kLINEAR, 1};
}

size_t size_bytes(Shape const& shape, DataType dtype) {
    size_t size = dtype == DataType::kFLOAT ? 4 : 2;
    for (int64_t len : shape) size *= len;
    return size;
}

Shape shape_of(PluginTensorDesc const& tensor) {
    return {tensor.dims.d, tensor.dims.d + tensor.dims.nbDims};
}

}  // namespace

void Network::cover(Shapes const& shapes) {
    if (max.inputs.empty()) opt = min = max = shapes;
    for (size_t number = 0; number < shapes.inputs.size(); ++number)
        widen(min.inputs[number], max.inputs[number], shapes.inputs[number]);
    widen(min.lengths, max.lengths, shapes.lengths);
}

std::unique_ptr<Engine> Engine::build(Network const& network) {
    return network.generation == Generation::V3 ? build_v3(network) : build_v2(network);
}

Engine::Engine(Network const& network) : network(network) {
    Shapes const &min = network.min, &max = network.max;
    for (size_t number = 0; number < max.inputs.size(); ++number) {
        input_formulas.push_back(
            symbols.input(declared(min.inputs[number], max.inputs[number]), number));
    }
    Shape const lengths = declared(min.lengths, max.lengths);
    if (network.has_lengths_in_shape()) {
        input_formulas.push_back(symbols.empty_input(lengths));
    } else if (!lengths.empty()) {
        shape_input_formulas.push_back(symbols.shape_input(lengths));
    }
}

Tensors<PluginTensorDesc> Engine::describe(Shapes const& shapes) const {
    Tensors<PluginTensorDesc> tensors;
    for (Shape const& shape : shapes.inputs)
        tensors.in.push_back(linear(shape, network.input_dtype(tensors.in.size())));
    if (network.has_lengths_in_shape())
        tensors.in.push_back(linear(empty_shape(shapes.lengths), DataType::kINT64));
    for (size_t number = 0; number < output_count(); ++number)
        tensors.out.push_back(linear(output_shape(shapes, number), network.output_dtype()));
    return tensors;
}

Tensors<DynamicPluginTensorDesc> Engine::profile() const {
    auto const min = describe(network.min), max = describe(network.max),
               opt = describe(network.opt.value_or(network.max));
    auto ranges = [](auto const& min, auto const& max, auto const& opt) {
        std::vector<DynamicPluginTensorDesc> all;
        for (size_t at = 0; at < max.size(); ++at) {
            Shape const shape = declared(shape_of(min[at]), shape_of(max[at]));
            all.push_back({linear(shape, max[at].type), min[at].dims, max[at].dims, opt[at].dims});
        }
        return all;
    };
    return {ranges(min.in, max.in, opt.in), ranges(min.out, max.out, opt.out)};
}

Bindings::Bindings(Engine const& engine, Shapes const& shapes, size_t shift)
    : shapes(shapes),
      output(size_bytes(engine.output_shape(shapes), engine.network.output_dtype()), shift) {
    for (Shape const& shape : shapes.inputs)
        inputs.emplace_back(size_bytes(shape, engine.network.input_dtype(inputs.size())), shift);
    if (engine.output_count() > 1) CHECK(engine.output_shape(shapes, 1).at(0) == 0);
}

void Bindings::write(Stream const& stream, Inputs const& bytes) const {
    for (size_t number = 0; number < inputs.size(); ++number)
        inputs[number].write(stream, bytes.at(number));
}

// The workspace's alignment is not documented, so it gets little.
Execution::Execution(Engine& engine, unsigned stream_flags)
    : engine(engine),
      stream(stream_flags),
      layer(engine.attach()),
      workspace(engine.workspace_bytes, 4) {}

bool Execution::enqueue(Bindings const& bindings) {
    auto const tensors = engine.describe(bindings.shapes);
    if (bindings.shapes != latest_shapes || bindings.inputs[0].get() != latest_address) {
        latest_shapes = bindings.shapes, latest_address = bindings.inputs[0].get();
        if (!layer->change_shape(tensors)) return false;
    }
    std::vector<void*> inputs, outputs{bindings.output.get()};
    for (Memory const& input : bindings.inputs) inputs.push_back(input.get());
    inputs.resize(tensors.in.size()), outputs.resize(tensors.out.size());
    return layer->enqueue(tensors, inputs.data(), outputs.data(), workspace.get(), stream.raw);
}

std::string Execution::infer(Shapes const& shapes, Inputs const& inputs, size_t shift) {
    Bindings const bindings(engine, shapes, shift);
    workspace.poison(stream);
    bindings.output.poison(stream);
    bindings.write(stream, inputs);
    CHECK(enqueue(bindings));
    for (size_t number = 0; number < inputs.size(); ++number)
        CHECK(bindings.inputs[number].read(stream) == inputs[number]);
    return bindings.output.read(stream);
}
