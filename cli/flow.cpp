#include "base/fail.hpp"
#include "command.hpp"

namespace tercel::cli {
namespace {

class Unbuilt final : public Command {
 public:
  Usage usage() override { return {"flow", "Not built yet", "  tercel flow --json", {}}; }
  void run() override { fail("flow is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> flow_command() { return std::make_unique<Unbuilt>(); }

}  // namespace tercel::cli
