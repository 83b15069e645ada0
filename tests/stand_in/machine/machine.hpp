// An interpreter for the real compiler's sm_90 code, from the listing that nvdisasm makes of it.
//
// It knows the instructions that our transform kernels come to, and refuses a cubin with any other.
// Each instruction ends before the next begins, so the assembler's scheduling is taken on trust.

#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "../block.hpp"

namespace stand_in::machine {

struct Function;
using Functions = std::map<std::string, std::shared_ptr<Function const>>;

// The kernels of a cubin, by their names. Throws a Refusal for what it does not know.
Functions load(std::string_view cubin);

size_t parameter_bytes(Function const& function);

// Runs these blocks of the grid. With a `counts_path`, it adds a line of JSON to that file.
void run(Function const& function, Launch const& launch, std::vector<unsigned> const& blocks,
         std::string const& counts_path);

}  // namespace stand_in::machine
