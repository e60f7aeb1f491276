#include "base/fail.hpp"
#include "command.hpp"

namespace tercel::cli {
namespace {

class Unbuilt final : public Command {
 public:
  Usage usage() override { return {"drive", "Not built yet", "  tercel drive --json", {}}; }
  void run() override { fail("drive is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> drive_command() { return std::make_unique<Unbuilt>(); }

}  // namespace tercel::cli
