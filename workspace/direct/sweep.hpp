#pragma once

#include "workspace/direct/ledger.hpp"
#include "workspace/gate/gate.hpp"

namespace devbox::workspace::direct {

/// Once no sandbox can write them: gives the guarded files in the ledger's trees the content that
/// it has, and puts what stood there through the gate of a run with `plan`. Nothing is lost.
Summary sweep(Plan plan, const Services& services, const Ledger& ledger);

}  // namespace devbox::workspace::direct
