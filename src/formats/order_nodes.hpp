#pragma once

#include "model/model.hpp"

namespace tercel {

/// Sorts the nodes of a body and its subgraphs so that each follows those it reads; an order that already holds is
/// kept. Refuses cycles, names that are undefined or defined twice, and too many nodes or levels. Takes linear time.
void order_nodes(Model::Body& body);

}  // namespace tercel
