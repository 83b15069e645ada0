// The stand-in for libcuda: modules and launches.

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <list>
#include <memory>
#include <regex>

#include "block.hpp"
#include "machine/machine.hpp"

using namespace stand_in;

struct CUfunc_st {
    CUmodule module;
    Kernel kernel;
    std::shared_ptr<machine::Function const> machine_code;  // if there is no host build
    int shared_bytes = 48 << 10;
};

struct CUmod_st {
    CUcontext context;
    void* library;
    int file;  // Held open, since the loader tells libraries apart by their paths.
    std::string ptx;
    std::list<CUfunc_st> functions;
    machine::Functions machine_code;
    std::shared_ptr<bool> is_loaded = std::make_shared<bool>(true);
};

namespace {

void load_machine_code(CUmod_st& module, std::string_view cubin) {
    require(module.context->architecture == 90, CUDA_ERROR_NO_BINARY_FOR_GPU,
            "only an sm_90 runs machine code");
    module.machine_code = machine::load(cubin);
}

// PTX stands for what `make` built under the name in its first line: that source compiled for the
// host, or that PTX assembled by ptxas.
void load_ptx(CUmod_st& module, char const* text) {
    module.ptx = text;
    std::smatch source, version, target;
    std::string const head = module.ptx.substr(0, 1000);
    require(std::regex_search(head, source, std::regex(R"(from (\w+)\.cu)")) &&
                std::regex_search(head, version, std::regex(R"(\.version (\d+\.\d+))")) &&
                std::regex_search(head, target, std::regex(R"(\.target sm_(\d+))")),
            CUDA_ERROR_INVALID_PTX, "this is not PTX that scripts/generate wrote");
    require(version[1] == "8.0", CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            "the PTX is too new for the first driver of CUDA 12");
    require(std::stoi(target[1]) <= module.context->architecture, CUDA_ERROR_INVALID_PTX,
            "the PTX is for a newer GPU");
    std::string const built = BUILD_DIR "/" + source[1].str();
    if (!setting("STAND_IN_NVRTC").empty()) {
        std::ifstream file(built + ".cubin", std::ios::binary);
        return load_machine_code(module, std::string(std::istreambuf_iterator(file), {}));
    }
    module.library = dlopen((built + ".so").c_str(), RTLD_NOW);
    require(module.library, CUDA_ERROR_INVALID_PTX, "there is no host build of this PTX's source");
}

void load_cubin(CUmod_st& module, Elf64_Ehdr const* header) {
    ssize_t const size = std::max(header->e_shoff + header->e_shnum * header->e_shentsize,
                                  header->e_phoff + header->e_phnum * header->e_phentsize);
    if (header->e_machine == EM_CUDA)
        return load_machine_code(module, {reinterpret_cast<char const*>(header), size_t(size)});
    module.file = memfd_create("cubin", MFD_CLOEXEC);
    require(write(module.file, header, size) == size, CUDA_ERROR_OUT_OF_MEMORY, "no room");
    module.library = dlopen(("/proc/self/fd/" + std::to_string(module.file)).c_str(), RTLD_NOW);
    if (module.library == nullptr) throw Refusal{CUDA_ERROR_INVALID_IMAGE, dlerror()};
    auto* architecture = static_cast<int*>(dlsym(module.library, "architecture_stand_in"));
    require(architecture && *architecture == module.context->architecture,
            CUDA_ERROR_NO_BINARY_FOR_GPU, "the cubin is for another architecture");
}

// With STAND_IN_EDGE_BLOCKS=N, only the first and last N blocks of a grid run.
std::vector<unsigned> blocks_to_run(unsigned blocks, unsigned edge) {
    std::vector<unsigned> chosen;
    for (unsigned left = blocks; left > 0; --left) {
        if (edge > 0 && left > edge && left + edge <= blocks) left = edge;
        chosen.push_back(left - 1);
    }
    return chosen;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* loaded, void const* image) {
    return entry(__func__, [&] {
        check_unsafe_call();
        std::unique_ptr<CUmod_st> module(new CUmod_st{current_context(), nullptr, -1, {}, {}, {}});
        if (std::memcmp(image, ELFMAG, SELFMAG) == 0) {
            load_cubin(*module, static_cast<Elf64_Ehdr const*>(image));
        } else {
            load_ptx(*module, static_cast<char const*>(image));
        }
        *loaded = module.release();
        count("modules loaded");
        count("allocations");
        count("live objects");
    });
}

CUresult cuModuleUnload(CUmodule module) {
    return entry(__func__, [&] {
        check_unsafe_call();
        require(module->context == current_context(), CUDA_ERROR_INVALID_CONTEXT, "wrong context");
        *module->is_loaded = false;
        if (module->library) dlclose(module->library);
        if (module->file >= 0) close(module->file);
        delete module;
        count("live objects", -1);
    });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, char const* name) {
    return entry(__func__, [&] {
        std::string const text = name;
        if (module->library == nullptr) {
            require(module->machine_code.count(text), CUDA_ERROR_NOT_FOUND, "no such kernel");
            auto const& code = module->machine_code[text];
            Kernel const sized{machine::parameter_bytes(*code), nullptr};
            *function = &module->functions.emplace_back(CUfunc_st{module, sized, code});
            return;
        }
        auto* kernel = static_cast<Kernel*>(dlsym(module->library, (text + "_stand_in").c_str()));
        bool const is_in_ptx = module->ptx.find(".entry " + text + "(") != std::string::npos;
        require(kernel && (is_in_ptx || module->ptx.empty()), CUDA_ERROR_NOT_FOUND,
                "no such kernel");
        *function = &module->functions.emplace_back(CUfunc_st{module, *kernel, {}});
    });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return entry(__func__, [&] {
        require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                CUDA_ERROR_NOT_SUPPORTED, "the stand-in lacks this attribute");
        require(value >= 0 && value <= function->module->context->shared_bytes,
                CUDA_ERROR_INVALID_VALUE, "more shared memory than the GPU has");
        function->shared_bytes = value;
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void**) {
    return entry(__func__, [&] {
        CUcontext context = function->module->context;
        require(context == current_context(), CUDA_ERROR_INVALID_HANDLE,
                "the kernel is not of the current context");
        require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1,
                CUDA_ERROR_NOT_SUPPORTED, "the stand-in runs flat grids only");
        require(grid_x > 0 && grid_x <= INT32_MAX && block_x > 0 && block_x <= 1024,
                CUDA_ERROR_INVALID_VALUE, "a grid or a block of a size that no GPU takes");
        require(shared_bytes <= unsigned(function->shared_bytes), CUDA_ERROR_INVALID_VALUE,
                "more shared memory than the kernel was allowed");
        auto const* parameter = static_cast<char const*>(parameters[0]);
        Launch launch{context,        function->kernel,
                      {grid_x, 1, 1}, {block_x, 1, 1},
                      shared_bytes,   {parameter, parameter + function->kernel.parameter_bytes}};
        unsigned const edge = std::stoi(setting("STAND_IN_EDGE_BLOCKS", "0"));
        std::string const counts_path = setting("STAND_IN_COUNTS");
        enqueue(stream, [=, is_loaded = function->module->is_loaded,
                         code = function->machine_code] {
            require(*is_loaded, CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel is unloaded before it runs");
            if (!tick(context, "launch" + std::to_string(block_x))) tick(context, "launch");
            auto const blocks = blocks_to_run(grid_x, edge);
            if (code) return machine::run(*code, launch, blocks, counts_path);
            for (unsigned index : blocks) run_block(launch, index);
        });
    });
}
