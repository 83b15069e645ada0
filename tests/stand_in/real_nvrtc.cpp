// Usage: real_nvrtc LIBRARY SOURCE CUBIN OPTION...
//
// Runs the real NVRTC in a process of its own. Beside the stand-in driver it would crash, since it
// asks a driver that has GPUs for a private table.

#include <dlfcn.h>
#include <nvrtc.h>

#include <fstream>
#include <iostream>
#include <sstream>

#define CALL(function, ...) \
    reinterpret_cast<decltype(&function)>(dlsym(library, #function))(__VA_ARGS__)

int main(int count, char** arguments) {
    void* const library = dlopen(arguments[1], RTLD_NOW);
    if (library == nullptr) return std::cerr << dlerror() << '\n', 1;
    std::ostringstream source;
    source << std::ifstream(arguments[2]).rdbuf();

    nvrtcProgram program;
    size_t size;
    CALL(nvrtcCreateProgram, &program, source.str().c_str(), arguments[2], 0, nullptr, nullptr);
    nvrtcResult const status = CALL(nvrtcCompileProgram, program, count - 4, arguments + 4);
    CALL(nvrtcGetProgramLogSize, program, &size);
    std::string log(size, 0);
    CALL(nvrtcGetProgramLog, program, log.data());
    std::cerr << log.c_str();
    if (status != NVRTC_SUCCESS) return 1;

    CALL(nvrtcGetCUBINSize, program, &size);
    std::string cubin(size, 0);
    CALL(nvrtcGetCUBIN, program, cubin.data());
    std::ofstream(arguments[3], std::ios::binary) << cubin;
}
