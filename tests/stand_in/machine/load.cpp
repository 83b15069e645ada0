// From a cubin to its kernels: the code by way of nvdisasm, and the rest from the ELF file.

#include <elf.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "function.hpp"

namespace fs = std::filesystem;

namespace stand_in::machine {
namespace {

template <class Value>
Value read_at(std::string_view bytes, size_t offset) {
    require(offset + sizeof(Value) <= bytes.size(), CUDA_ERROR_INVALID_IMAGE, "a damaged cubin");
    Value value;
    std::memcpy(&value, bytes.data() + offset, sizeof value);
    return value;
}

struct Section {
    std::string_view bytes;
    unsigned symbol;
};

std::map<std::string, Section> sections_of(std::string_view cubin) {
    auto const file = read_at<Elf64_Ehdr>(cubin, 0);
    auto const header = [&](size_t index) {
        return read_at<Elf64_Shdr>(cubin, file.e_shoff + index * file.e_shentsize);
    };
    std::map<std::string, Section> sections;
    for (size_t index = 0; index < file.e_shnum; ++index) {
        auto const own = header(index);
        sections[&cubin[header(file.e_shstrndx).sh_offset + own.sh_name]] = {
            cubin.substr(own.sh_offset, own.sh_size), own.sh_info & 0xffffff};
    }
    return sections;
}

// `attributes` is a list of records: a format, a name, and two bytes that may be the size of more.
unsigned registers_of(std::string_view attributes, unsigned symbol) {
    constexpr char HAS_SIZE = 4, REGISTER_COUNT = 0x2f;
    for (size_t at = 0;;) {
        size_t const size = read_at<uint16_t>(attributes, at + 2);
        if (attributes[at + 1] == REGISTER_COUNT && read_at<uint32_t>(attributes, at + 4) == symbol)
            return read_at<uint32_t>(attributes, at + 8);
        at += 4 + (attributes[at] == HAS_SIZE ? size : 0);
    }
}

// nvdisasm takes most of a second, so its listings are kept.
fs::path listing_of(std::string_view cubin) {
    fs::path const folder = BUILD_DIR "/listings";
    fs::path const listing = folder / std::to_string(std::hash<std::string_view>{}(cubin));
    if (fs::exists(listing)) return listing;
    fs::create_directories(folder);
    std::string const scratch = listing.string() + "-" + std::to_string(getpid());
    std::ofstream(scratch + ".cubin", std::ios::binary) << cubin;
    std::string const command = "nvdisasm -c -hex '" + scratch + ".cubin' >'" + scratch + "'";
    bool const succeeded = std::system(command.c_str()) == 0;
    fs::remove(scratch + ".cubin");
    require(succeeded, CUDA_ERROR_INVALID_IMAGE, "nvdisasm cannot read the cubin");
    fs::rename(scratch, listing);
    return listing;
}

struct Listed {
    std::vector<std::string> lines;
    Labels labels;
};

std::map<std::string, Listed> functions_in(fs::path const& listing) {
    std::map<std::string, Listed> functions;
    Listed* current = nullptr;
    std::string const heading = "\t.section\t.text.";
    std::ifstream file(listing);
    for (std::string line; std::getline(file, line);) {
        if (line.rfind("\t.target", 0) == 0) {
            require(line.find("sm_90") != line.npos, CUDA_ERROR_NO_BINARY_FOR_GPU,
                    "only the machine code of sm_90 can be run");
        } else if (line.rfind(heading, 0) == 0) {
            current = &functions[line.substr(heading.size(), line.find(',') - heading.size())];
        } else if (current && !line.empty() && line.back() == ':') {
            current->labels[line.substr(0, line.size() - 1)] = current->lines.size();
        } else if (current && line.find(';') != line.npos) {
            current->lines.push_back(line);
        }
    }
    return functions;
}

Instruction decode(Text text) {
    static Opcodes const& opcodes = *[] {
        auto* all = new Opcodes;
        for (auto group : {integer_opcodes, float_opcodes, memory_opcodes, control_opcodes})
            all->merge(group());
        return all;
    }();
    bool const is_uniform = text.opcode[0] == 'U';
    auto const found = opcodes.find(text.opcode.substr(is_uniform));
    text.expect(found != opcodes.end());
    Action action = found->second.decode(text);
    text.expect_end();
    return {text.guard, is_uniform ? UNIFORM : found->second.kind, std::move(action)};
}

}  // namespace

Functions load(std::string_view cubin) {
    auto const sections = sections_of(cubin);
    Functions functions;
    for (auto const& [name, listed] : functions_in(listing_of(cubin))) {
        unsigned const symbol = sections.at(".text." + name).symbol;
        Function function{name, registers_of(sections.at(".nv.info").bytes, symbol), {}, {}};
        for (auto const& line : listed.lines)
            function.code.push_back(decode({line, listed.labels}));
        // Bank 2 holds the compiler's own constants, such as the targets of a switch.
        for (unsigned bank : {0, 2}) {
            auto const found = sections.find(".nv.constant" + std::to_string(bank) + "." + name);
            if (found == sections.end()) continue;
            function.constant_banks[bank] = {found->second.bytes.begin(),
                                             found->second.bytes.end()};
        }
        functions[name] = std::make_shared<Function>(std::move(function));
    }
    return functions;
}

size_t parameter_bytes(Function const& function) {
    return function.constant_banks.at(0).size() - PARAMETER_OFFSET;
}

}  // namespace stand_in::machine
