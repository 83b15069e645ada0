// Forwards IPluginV3 and its creator to Rust.

#include "adapter.hpp"

namespace dftops {
namespace {

using namespace nvinfer1::v_1_0;

class Plugin final : public IPluginV3,
                     public IPluginV3OneCore,
                     public IPluginV3OneBuild,
                     public IPluginV3OneRuntime,
                     Adapter {
public:
    using Adapter::Adapter;

    IPluginCapability* getCapabilityInterface(Capability capability) noexcept override {
        switch (capability) {
            case Capability::Core: return static_cast<IPluginV3OneCore*>(this);
            case Capability::Build: return static_cast<IPluginV3OneBuild*>(this);
            case Capability::Runtime: return static_cast<IPluginV3OneRuntime*>(this);
        }
        return nullptr;
    }
    IPluginV3* clone() noexcept override { return adapt<Plugin>(identity, api->clone(plugin)); }

    char const* getPluginName() const noexcept override { return identity.op.name; }
    char const* getPluginVersion() const noexcept override { return identity.version; }
    char const* getPluginNamespace() const noexcept override { return ""; }

    int32_t configurePlugin(DftopsTensorRange const* inputs, int32_t input_count,
                            DftopsTensorRange const* outputs,
                            int32_t output_count) noexcept override {
        return api->configure(plugin, inputs, input_count, outputs, output_count);
    }
    int32_t getOutputDataTypes(int32_t* outputs, int32_t output_count, int32_t const* inputs,
                               int32_t input_count) const noexcept override {
        return api->output_dtypes(plugin, inputs, input_count, outputs, output_count);
    }
    int32_t getOutputShapes(DftopsExprs const* inputs, int32_t input_count,
                            DftopsExprs const* shape_inputs, int32_t shape_input_count,
                            DftopsExprs* outputs, int32_t output_count,
                            DftopsExprBuilder* builder) noexcept override {
        return api->output_shapes(plugin, inputs, input_count, shape_inputs, shape_input_count,
                                  outputs, output_count, builder);
    }
    bool supportsFormatCombination(int32_t position, DftopsTensorRange const* tensors, int32_t,
                                   int32_t) noexcept override {
        return api->supports_format(plugin, position, &tensors[0].tensor,
                                    &tensors[position].tensor);
    }
    int32_t getNbOutputs() const noexcept override { return api->output_count(plugin); }
    size_t getWorkspaceSize(DftopsTensorRange const* inputs, int32_t input_count,
                            DftopsTensorRange const* outputs,
                            int32_t output_count) const noexcept override {
        return api->workspace_bytes(plugin, inputs, input_count, outputs, output_count);
    }
    int32_t getValidTactics(int32_t* tactics, int32_t count) noexcept override {
        return api->tactics(plugin, tactics, count) == count ? 0 : -1;
    }
    int32_t getNbTactics() noexcept override { return api->tactics(plugin, nullptr, 0); }
    char const* getTimingCacheID() noexcept override { return api->description(plugin); }
    char const* getMetadataString() noexcept override { return api->description(plugin); }

    int32_t setTactic(int32_t tactic) noexcept override { return api->set_tactic(plugin, tactic); }
    int32_t onShapeChange(DftopsTensor const* inputs, int32_t input_count,
                          DftopsTensor const* outputs, int32_t output_count) noexcept override {
        return api->change_shape(plugin, inputs, input_count, outputs, output_count);
    }
    int32_t enqueue(DftopsTensor const* in, DftopsTensor const* out, void const* const* inputs,
                    void* const* outputs, void* workspace, void* stream) noexcept override {
        return api->enqueue(plugin, in, out, inputs, outputs, workspace, stream);
    }
    IPluginV3* attachToContext(void*) noexcept override { return clone(); }
    DftopsFields const* getFieldsToSerialize() noexcept override {
        return api->saved_fields(plugin);
    }
};

class Creator final : public IPluginCreatorV3One {
public:
    explicit Creator(Identity const& identity) : identity(identity) {}

    IPluginV3* createPlugin(char const* layer, DftopsFields const* fields,
                            int32_t /*phase*/) noexcept override {
        return adapt<Plugin>(identity, identity.api->create(identity.op.name, layer, fields));
    }
    DftopsFields const* getFieldNames() noexcept override { return identity.op.fields; }
    char const* getPluginName() const noexcept override { return identity.op.name; }
    char const* getPluginVersion() const noexcept override { return identity.version; }
    char const* getPluginNamespace() const noexcept override { return ""; }

private:
    Identity const identity;
};

}  // namespace
}  // namespace dftops

DftopsCreator* dftops_shim_new_v3_creator(DftopsPluginApi const* api, DftopsOperator op,
                                          char const* version) {
    return dftops::new_creator<dftops::Creator>({api, op, version});
}
