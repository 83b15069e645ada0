#include "tensorrt.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "check.hpp"

namespace {

void* library;
std::vector<IPluginCreatorInterface*> creators;
std::mutex log_lock;
std::string log_text;

struct Logger : ILogger {
    explicit Logger(char const* prefix) : prefix(prefix) {}
    void log(Severity severity, char const* message) noexcept override {
        std::lock_guard held(log_lock);
        if (severity <= Severity::kWARNING) log_text += std::string(prefix) + message + "\n";
    }
    char const* prefix;
} global_logger(""), other_logger("through the finder: ");

struct Finder : ILoggerFinder {
    ILogger* findLogger() override { return &other_logger; }
} finder;

// A call through any slot but the two that the library needs is a wrong slot.
[[noreturn]] void wrong_slot() { std::abort(); }

struct Registry : IPluginRegistry {
    bool registerCreator(IPluginCreatorInterface& creator, char const* space) noexcept override {
        if (*space != '\0') std::abort();
        creators.push_back(&creator);
        return true;
    }
    IPluginCreatorInterface* const* getAllCreators(int32_t* count) const noexcept override {
        *count = int32_t(creators.size());
        return creators.data();
    }
#if HOST_MAJOR == 10
    bool registerCreator(IPluginCreator&, char const*) noexcept override { wrong_slot(); }
    IPluginCreator* const* getPluginCreatorList(int32_t*) const noexcept override { wrong_slot(); }
    IPluginCreator* getPluginCreator(char const*, char const*, char const*) noexcept override {
        wrong_slot();
    }
    bool deregisterCreator(IPluginCreator const&) noexcept override { wrong_slot(); }
#endif
    void setErrorRecorder(IErrorRecorder*) noexcept override { wrong_slot(); }
    IErrorRecorder* getErrorRecorder() const noexcept override { wrong_slot(); }
    bool isParentSearchEnabled() const override { wrong_slot(); }
    void setParentSearchEnabled(bool) override { wrong_slot(); }
    PluginLibraryHandle loadLibrary(char const*) noexcept override { wrong_slot(); }
    void deregisterLibrary(PluginLibraryHandle) noexcept override { wrong_slot(); }
    IPluginCreatorInterface* getCreator(char const*, char const*, char const*) noexcept override {
        wrong_slot();
    }
    bool deregisterCreator(IPluginCreatorInterface const&) noexcept override { wrong_slot(); }
    IPluginResource* acquirePluginResource(char const*, IPluginResource*) noexcept override {
        wrong_slot();
    }
    int32_t releasePluginResource(char const*) noexcept override { wrong_slot(); }
    IPluginCreatorInterface* const* getAllCreatorsRecursive(int32_t*) noexcept override {
        wrong_slot();
    }
} registry;

using Formula = std::function<int64_t(Shapes const&)>;

struct Expr : IDimensionExpr {
    struct Value : apiv::VDimensionExpr {
        bool isConstant() const override { return is_constant; }
        int64_t getConstantValue() const override { return is_constant ? formula({}) : INT64_MIN; }
        bool isSizeTensor() const override { return false; }
        bool is_constant;
        Formula formula;
    } value;

    Expr(bool is_constant, Formula formula) {
        value.is_constant = is_constant, value.formula = std::move(formula);
        mImpl = &value;
    }
};

int64_t apply(DimensionOperation operation, int64_t a, int64_t b) {
    switch (operation) {
        case DimensionOperation::kSUM: return a + b;
        case DimensionOperation::kPROD: return a * b;
        case DimensionOperation::kMAX: return std::max(a, b);
        case DimensionOperation::kMIN: return std::min(a, b);
        case DimensionOperation::kSUB: return a - b;
        case DimensionOperation::kEQUAL: return a == b;
        case DimensionOperation::kLESS: return a < b;
        case DimensionOperation::kFLOOR_DIV: return a / b;
        case DimensionOperation::kCEIL_DIV: return (a + b - 1) / b;
    }
    throw std::runtime_error("an operation that TensorRT does not have");
}

template <class Creator>
bool is_named(IPluginCreatorInterface* any, std::string const& name, std::string const& version) {
    auto* creator = dynamic_cast<Creator*>(any);
    return creator && creator->getPluginName() == name && creator->getPluginVersion() == version;
}

}  // namespace

// The library finds these three as it would in libnvinfer.
extern "C" IPluginRegistry* getPluginRegistry() noexcept { return &registry; }
extern "C" ILogger* getLogger() noexcept { return &global_logger; }
extern "C" int32_t getInferLibVersion() noexcept {
    return NV_TENSORRT_VERSION_INT(HOST_MAJOR, 4, 0);
}

Shapes Shapes::with_input(Shape second) const {
    Shapes more = *this;
    more.inputs.push_back(std::move(second));
    return more;
}

Shapes Shapes::with_lengths(Shape values) const {
    Shapes more = *this;
    more.lengths = std::move(values);
    return more;
}

Dims to_dims(Shape const& shape) {
    Dims dims;
    std::memset(&dims, 0x5a, sizeof dims);  // TensorRT promises nothing past the rank
    dims.nbDims = int32_t(shape.size());
    std::copy(shape.begin(), shape.end(), dims.d);
    return dims;
}

void open_library(char const* path) {
    library = dlopen(path, RTLD_LAZY);
    if (library == nullptr) throw std::runtime_error(dlerror());
}

void* library_symbol(char const* name) { return dlsym(library, name); }

std::vector<IPluginCreatorInterface*> const& registered() { return creators; }

IPluginCreatorInterface* find_creator(std::string const& name, std::string const& version) {
    auto found = std::find_if(creators.begin(), creators.end(), [&](auto* creator) {
        return is_named<IPluginCreatorV3One>(creator, name, version) ||
               is_named<IPluginCreator>(creator, name, version);
    });
    return found == creators.end() ? nullptr : *found;
}

ILoggerFinder& other_logger_finder() { return finder; }

std::string take_log() {
    std::lock_guard held(log_lock);
    return std::exchange(log_text, {});
}

bool logged(std::string const& text) {
    std::string const log = take_log();
    if (log.find(text) == std::string::npos) std::printf("the log was: %s\n", log.c_str());
    return log.find(text) != std::string::npos;
}

Value::Value(std::vector<int32_t> const& list)
    : Value(PluginFieldType::kINT32, list.data(), int32_t(list.size())) {}

Value::Value(float number) : Value(PluginFieldType::kFLOAT32, &number, 1) {}

Value::Value(char const* text)
    : Value(PluginFieldType::kCHAR, text, int32_t(std::strlen(text) + 1)) {}

Value::Value(PluginFieldType type, void const* data, int32_t length) : type(type), length(length) {
    bool const is_wide = type == PluginFieldType::kINT64 || type == PluginFieldType::kFLOAT64;
    size_t const size = type == PluginFieldType::kCHAR ? 1 : is_wide ? 8 : 4;
    bytes.assign(static_cast<char const*>(data), length * size);
}

Fields::Fields(Values const& values) {
    for (auto const& [name, value] : values) add(name, value);
}

Fields::Fields(PluginFieldCollection const& from) {
    for (auto* field = from.fields; field != from.fields + from.nbFields; ++field)
        add(field->name, Value(field->type, field->data, field->length));
}

void Fields::add(std::string const& name, Value const& value) {
    // At an odd address, as data inside an engine may be.
    char const* data = contents.emplace_back("?" + value.bytes).data() + 1;
    fields.emplace_back(names.emplace_back(name).c_str(), data, value.type, value.length);
}

PluginFieldCollection const* Fields::get() {
    collection = {int32_t(fields.size()), fields.data()};
    return &collection;
}

Values Fields::values() const {
    Values values;
    for (auto const& field : fields)
        values.emplace(field.name, Value(field.type, field.data, field.length));
    return values;
}

struct Symbols::Builder : apiv::VExprBuilder {
    IDimensionExpr const* constant(int64_t value) override {
        return &exprs.emplace_back(true, [=](Shapes const&) { return value; });
    }
    IDimensionExpr const* operation(DimensionOperation operation, IDimensionExpr const& first,
                                    IDimensionExpr const& second) override {
        auto const *a = &static_cast<Expr const&>(first).value,
                   *b = &static_cast<Expr const&>(second).value;
        return &exprs.emplace_back(a->is_constant && b->is_constant, [=](Shapes const& shapes) {
            return apply(operation, a->formula(shapes), b->formula(shapes));
        });
    }
    IDimensionExpr const* declareSizeTensor(int32_t, IDimensionExpr const&,
                                            IDimensionExpr const&) override {
        wrong_slot();
    }

    std::deque<Expr> exprs;
};

Symbols::Symbols() : builder(new Builder) { mImpl = builder; }
Symbols::~Symbols() { delete builder; }

DimsExprs Symbols::input(Shape const& shape, size_t number) {
    return formulas(shape, [=](Shapes const& shapes) { return shapes.inputs.at(number); });
}

DimsExprs Symbols::shape_input(Shape const& values) {
    return formulas(values, [](Shapes const& shapes) { return shapes.lengths; });
}

Shape empty_shape(Shape lengths) {
    lengths.insert(lengths.begin(), 0);
    return lengths;
}

DimsExprs Symbols::empty_input(Shape const& lengths) {
    return formulas(empty_shape(lengths),
                    [](Shapes const& all) { return empty_shape(all.lengths); });
}

DimsExprs Symbols::formulas(Shape const& declared,
                            std::function<Shape(Shapes const&)> const& actual) {
    DimsExprs exprs{int32_t(declared.size()), {}};
    for (size_t axis = 0; axis < declared.size(); ++axis) {
        auto free = [=](Shapes const& shapes) { return actual(shapes).at(axis); };
        exprs.d[axis] = declared[axis] < 0 ? &builder->exprs.emplace_back(false, free)
                                           : constant(declared[axis]);
    }
    return exprs;
}

Shape Symbols::evaluate(DimsExprs const& output, Shapes const& shapes) {
    Shape shape;
    for (int32_t axis = 0; axis < output.nbDims; ++axis) {
        shape.push_back(static_cast<Expr const*>(output.d[axis])->value.formula(shapes));
    }
    return shape;
}
