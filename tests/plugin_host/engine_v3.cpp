// The life of an IPluginV3, through each of its virtual functions.

#include <algorithm>

#include "engine.hpp"

namespace {

using Plugin = std::unique_ptr<IPluginV3>;

template <class Item>
int32_t count(std::vector<Item> const& items) {
    return int32_t(items.size());
}

void check_interface(IVersionedInterface const* object, std::string const& kind) {
    CHECK(object != nullptr && object->getAPILanguage() == APILanguage::kCPP);
    InterfaceInfo const info = object->getInterfaceInfo();
    CHECK(info.kind == kind && info.major == 1 && info.minor == 0);
}

// TensorRT's Python bindings use RTTI, and its builder trusts the interface's kind.
template <class Capability>
Capability& capability(Plugin const& plugin, PluginCapabilityType type, char const* kind) {
    check_interface(plugin.get(), "PLUGIN");
    IPluginCapability* found = plugin->getCapabilityInterface(type);
    check_interface(found, kind);
    CHECK(dynamic_cast<Capability*>(found) == static_cast<Capability*>(found));
    return *static_cast<Capability*>(found);
}

IPluginV3OneCore& core(Plugin const& plugin) {
    return capability<IPluginV3OneCore>(plugin, PluginCapabilityType::kCORE, "PLUGIN_V3ONE_CORE");
}

IPluginV3OneBuild& builder(Plugin const& plugin) {
    return capability<IPluginV3OneBuild>(plugin, PluginCapabilityType::kBUILD,
                                         "PLUGIN_V3ONE_BUILD");
}

IPluginV3OneRuntime& runtime(Plugin const& plugin) {
    return capability<IPluginV3OneRuntime>(plugin, PluginCapabilityType::kRUNTIME,
                                           "PLUGIN_V3ONE_RUNTIME");
}

struct Resources : IPluginResourceContext {
    IGpuAllocator* getGpuAllocator() const noexcept override { return nullptr; }
    IErrorRecorder* getErrorRecorder() const noexcept override { return nullptr; }
};

struct V3Layer : Layer {
    explicit V3Layer(IPluginV3* attached) : plugin(attached), calls(runtime(plugin)) {}

    bool set_tactic(int32_t tactic) override { return calls.setTactic(tactic) == 0; }
    bool change_shape(Tensors<PluginTensorDesc> const& tensors) override {
        auto const& [in, out] = tensors;
        return calls.onShapeChange(in.data(), count(in), out.data(), count(out)) == 0;
    }
    bool enqueue(Tensors<PluginTensorDesc> const& tensors, void const* const* inputs,
                 void* const* outputs, void* workspace, CUstream stream) override {
        return calls.enqueue(tensors.in.data(), tensors.out.data(), inputs, outputs, workspace,
                             stream) == 0;
    }

    Plugin plugin;
    IPluginV3OneRuntime& calls;
};

class V3Engine : public Engine {
public:
    explicit V3Engine(Network const& network) : Engine(network) {
        auto* creator = static_cast<IPluginCreatorV3One*>(find_creator(network.op, "1"));
        check_interface(creator, "PLUGIN CREATOR_V3ONE");
        CHECK(creator->getPluginNamespace() == std::string());

        // The parser hands on only the attributes that the creator names.
        Fields fields;
        PluginFieldCollection const& named = *creator->getFieldNames();
        for (auto* field = named.fields; field != named.fields + named.nbFields; ++field) {
            if (network.fields.count(field->name))
                fields.add(field->name, network.fields.at(field->name));
        }
        plugin.reset(creator->createPlugin("layer", fields.get(), TensorRTPhase::kBUILD));
        describe_layer();
        plugin.reset(plugin->clone());
        configure();
        plugin.reset(plugin->clone());
        if (network.is_in_builder) return;

        Fields saved(
            network.stored.value_or(Fields(*runtime(plugin).getFieldsToSerialize()).values()));
        plugin.reset();
        plugin.reset(creator->createPlugin("layer", saved.get(), TensorRTPhase::kRUNTIME));
    }

    std::unique_ptr<Layer> attach() override {
        Resources resources;
        auto layer = std::make_unique<V3Layer>(runtime(plugin).attachToContext(&resources));
        CHECK(layer->plugin.get() != plugin.get());
        CHECK(layer->set_tactic(network.tactic));
        return layer;
    }

private:
    void describe_layer() {
        CHECK(core(plugin).getPluginName() == network.op);
        CHECK(core(plugin).getPluginVersion() == std::string("1"));
        CHECK(core(plugin).getPluginNamespace() == std::string());

        IPluginV3OneBuild& build = builder(plugin);
        std::vector<DataType> in;
        for (auto const& input : describe(network.max).in) in.push_back(input.type);
        output_formulas.resize(build.getNbOutputs());
        std::vector<DataType> out(output_count(), DataType::kBOOL);
        CHECK(build.getOutputDataTypes(out.data(), count(out), in.data(), count(in)) == 0);
        CHECK(out == std::vector(out.size(), network.output_dtype()));
        CHECK(build.getOutputShapes(input_formulas.data(), count(in), shape_input_formulas.data(),
                                    count(shape_input_formulas), output_formulas.data(), count(out),
                                    symbols) == 0);
    }

    void configure() {
        IPluginV3OneBuild& build = builder(plugin);
        auto const [in, out] = profile();
        CHECK(build.getFormatCombinationLimit() ==
              IPluginV3OneBuild::kDEFAULT_FORMAT_COMBINATION_LIMIT);
        auto all = in;
        all.insert(all.end(), out.begin(), out.end());
        for (int32_t position = 0; position < count(all); ++position)
            CHECK(build.supportsFormatCombination(position, all.data(), count(in), count(out)));
        CHECK(build.configurePlugin(in.data(), count(in), out.data(), count(out)) == 0);
        workspace_bytes = build.getWorkspaceSize(in.data(), count(in), out.data(), count(out));

        tactics.resize(build.getNbTactics());
        CHECK(build.getValidTactics(tactics.data(), int32_t(tactics.size())) == 0);
        CHECK(std::count(tactics.begin(), tactics.end(), 0) == 0);
        CHECK(std::string(build.getTimingCacheID()).find(network.op) != std::string::npos);
        for (auto const& field : network.fields)
            CHECK(std::string(build.getMetadataString()).find(field.first + "=") !=
                  std::string::npos);
    }

    Plugin plugin;
};

}  // namespace

std::unique_ptr<Engine> build_v3(Network const& network) {
    return std::make_unique<V3Engine>(network);
}
