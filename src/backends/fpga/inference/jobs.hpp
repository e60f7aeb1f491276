#pragma once

#include "backends/fpga/inference/assembler.hpp"

/// The steps of a schedule as work for the core.
namespace tercel::fpga {

/// Whether the core can run a lowered node.
bool core_takes(const Node& node, const Geometry& core);
/// Whether it can run a step. A copy that reorders single elements is left to the processor.
bool core_takes(const Step& step);

/// Assembles a step that the core takes, and names its kernel. The buffers have their offsets in the data.
void assemble(Step& step, std::span<const Buffer> buffers, Assembler& assembler);

}  // namespace tercel::fpga
