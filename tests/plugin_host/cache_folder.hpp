// A cache for one test, which starts empty.

#pragma once

#include <filesystem>

#include "gpu.hpp"

class CacheFolder {
public:
    CacheFolder() : path(make()), setting("DFTOPS_CACHE_DIR", path.c_str()) {}
    ~CacheFolder() { std::filesystem::remove_all(path); }

    static void forget_verdicts() {
        std::filesystem::path const folder = std::getenv("DFTOPS_CACHE_DIR");
        if (!folder.empty()) std::filesystem::remove_all(folder / "verdicts");
    }

    std::filesystem::path const path;

private:
    static std::string make() {
        std::string name = std::filesystem::temp_directory_path() / "dftops-XXXXXX";
        CHECK(mkdtemp(name.data()) != nullptr);
        return name;
    }

    Setting setting;
};
