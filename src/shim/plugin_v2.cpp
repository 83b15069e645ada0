// Forwards IPluginV2DynamicExt and its creator to Rust, for TensorRT 10. It serves only operators
// of one input and one output.

#include <cstdio>
#include <cstring>

#include "adapter.hpp"

namespace dftops {
namespace {

using namespace nvinfer1;

// Holds what setPluginNamespace was given, within TensorRT's limit on its length.
class Namespace {
public:
    void set(char const* name) { std::snprintf(text, sizeof text, "%s", name ? name : ""); }
    char const* get() const { return text; }

private:
    char text[1024] = "";
};

DftopsTensorRange only(DftopsTensor const& tensor) {
    return {tensor, tensor.dims, tensor.dims, tensor.dims};
}

class Plugin final : public IPluginV2DynamicExt, Adapter {
public:
    using Adapter::Adapter;

    static IPluginV2* make(Identity const& identity, DftopsPlugin* plugin, Namespace const& space) {
        auto* adapter = adapt<Plugin>(identity, plugin);
        if (adapter != nullptr) adapter->space = space;
        return adapter;
    }

    IPluginV2* clone() const noexcept override { return make(identity, api->clone(plugin), space); }
    void destroy() noexcept override { delete this; }

    // Plans belong to one clone, are made as shapes arrive, and go when it is destroyed.
    int32_t initialize() noexcept override { return 0; }
    void terminate() noexcept override {}
    void attachToContext(void*, void*, void*) noexcept override {}
    void detachFromContext() noexcept override {}

    char const* getPluginType() const noexcept override { return identity.op.name; }
    char const* getPluginVersion() const noexcept override { return identity.version; }
    char const* getPluginNamespace() const noexcept override { return space.get(); }
    void setPluginNamespace(char const* name) noexcept override { space.set(name); }

    size_t getSerializationSize() const noexcept override {
        size_t size = 0;
        api->saved_bytes(plugin, &size);
        return size;
    }
    void serialize(void* buffer) const noexcept override {
        size_t size = 0;
        if (void const* bytes = api->saved_bytes(plugin, &size)) std::memcpy(buffer, bytes, size);
    }

    int32_t getNbOutputs() const noexcept override { return 1; }
    int32_t getOutputDataType(int32_t, int32_t const* inputs,
                              int32_t input_count) const noexcept override {
        int32_t output = 0;
        api->output_dtypes(plugin, inputs, input_count, &output, 1);
        return output;
    }
    DftopsExprs getOutputDimensions(int32_t, DftopsExprs const* inputs, int32_t input_count,
                                    DftopsExprBuilder* builder) noexcept override {
        DftopsExprs output{-1, {}};
        api->output_shapes(plugin, inputs, input_count, nullptr, 0, &output, 1, builder);
        return output;
    }
    bool supportsFormatCombination(int32_t position, DftopsTensor const* tensors, int32_t,
                                   int32_t) noexcept override {
        return api->supports_format(plugin, position, &tensors[0], &tensors[position]);
    }
    // This generation's onShapeChange. The builder calls it too, with sizes still free.
    void configurePlugin(DftopsTensorRange const* inputs, int32_t input_count,
                         DftopsTensorRange const* outputs, int32_t output_count) noexcept override {
        api->change_shape(plugin, &inputs->tensor, input_count, &outputs->tensor, output_count);
    }
    size_t getWorkspaceSize(DftopsTensor const* inputs, int32_t, DftopsTensor const* outputs,
                            int32_t) const noexcept override {
        DftopsTensorRange const in = only(*inputs), out = only(*outputs);
        return api->workspace_bytes(plugin, &in, 1, &out, 1);
    }
    int32_t enqueue(DftopsTensor const* in, DftopsTensor const* out, void const* const* inputs,
                    void* const* outputs, void* workspace, void* stream) noexcept override {
        return api->enqueue(plugin, in, out, inputs, outputs, workspace, stream);
    }

private:
    Namespace space;
};

class Creator final : public v_1_0::IPluginCreator {
public:
    explicit Creator(Identity const& identity) : identity(identity) {}

    IPluginV2* createPlugin(char const* layer, DftopsFields const* fields) noexcept override {
        return Plugin::make(identity, identity.api->create(identity.op.name, layer, fields), space);
    }
    IPluginV2* deserializePlugin(char const* layer, void const* bytes,
                                 size_t size) noexcept override {
        auto* plugin = identity.api->deserialize(identity.op.name, layer, bytes, size);
        return Plugin::make(identity, plugin, space);
    }
    DftopsFields const* getFieldNames() noexcept override { return identity.op.fields; }
    char const* getPluginName() const noexcept override { return identity.op.name; }
    char const* getPluginVersion() const noexcept override { return identity.version; }
    char const* getPluginNamespace() const noexcept override { return space.get(); }
    void setPluginNamespace(char const* name) noexcept override { space.set(name); }

private:
    Identity const identity;
    Namespace space;
};

}  // namespace
}  // namespace dftops

DftopsCreator* dftops_shim_new_v2_creator(DftopsPluginApi const* api, DftopsOperator op,
                                          char const* version) {
    return dftops::new_creator<dftops::Creator>({api, op, version});
}
