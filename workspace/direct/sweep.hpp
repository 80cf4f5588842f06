#pragma once

#include "workspace/direct/ledger.hpp"
#include "workspace/gate/gate.hpp"

namespace devbox::workspace::direct {

/// Once no sandbox can write them: gives the guarded files the content that the ledger has, and
/// puts what stood there through the gate. Nothing is lost. The ledger's grants and profile replace
/// those of `plan`.
Summary sweep(Plan plan, const Services& services, const Ledger& ledger);

}  // namespace devbox::workspace::direct
