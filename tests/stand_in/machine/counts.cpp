#include "counts.hpp"

#include <algorithm>
#include <cstring>

namespace stand_in::machine {

constexpr unsigned BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32;

// Shared memory serves 128 bytes' worth of lanes together, in as many wavefronts as one bank is
// asked for different words.
void Counts::add_shared(Places const& places) {
    unsigned const unit = std::max(places.size_bytes, BANK_BYTES),
                   group = BANKS * BANK_BYTES / unit;
    for (auto first = places.addresses.begin(); first != places.addresses.end(); first += group) {
        unsigned char asked[BANKS] = {};
        for (auto lane = first; lane != first + group; ++lane) {
            auto& times = asked[*lane / BANK_BYTES % BANKS];
            if (*lane != 0 && (times == 0 || std::find(first, lane, *lane) == lane)) ++times;
        }
        unsigned const most = *std::max_element(asked, asked + BANKS);
        wavefronts += most, fewest_wavefronts += most > 0;
    }
}

void Counts::add_global(Places places, Range allocation, bool is_write) {
    Traffic& own = traffic[allocation.begin];
    own.end = allocation.end;
    std::sort(places.addresses.begin(), places.addresses.end());
    uint64_t previous = 0;
    for (uint64_t address : places.addresses) {
        own.bytes[is_write] += address != previous ? places.size_bytes : 0;
        own.sectors[is_write] += address / SECTOR_BYTES != previous / SECTOR_BYTES;
        previous = address;
    }
}

void Counts::print(std::ostream& out, std::vector<char> const& parameter) const {
    char const* const names[CLASSES] = {
        "float",       "integer",      "move",        "uniform",      "control",
        "shared_load", "shared_store", "global_load", "global_store", "spill"};
    out << R"("instructions": {)";
    for (int kind = 0; kind < CLASSES; ++kind)
        out << (kind ? ", " : "") << '"' << names[kind] << "\": " << instructions[kind];
    out << R"(}, "wavefronts": )" << wavefronts << R"(, "fewest_wavefronts": )" << fewest_wavefronts
        << R"(, "traffic": [)";
    char const* separator = "";
    for (auto const& [begin, own] : traffic) {
        size_t word = 0;
        for (char const* address; (word + 1) * sizeof address <= parameter.size(); ++word) {
            std::memcpy(&address, &parameter[word * sizeof address], sizeof address);
            if (Range{begin, own.end}.holds(address, 1)) break;
        }
        out << separator << R"({"word": )" << word << R"(, "loaded_bytes": )" << own.bytes[0]
            << R"(, "loaded_sectors": )" << own.sectors[0] << R"(, "stored_bytes": )"
            << own.bytes[1] << R"(, "stored_sectors": )" << own.sectors[1] << '}';
        separator = ", ";
    }
    out << ']';
}

}  // namespace stand_in::machine
