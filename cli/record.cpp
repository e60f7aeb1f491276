#include "base/fail.hpp"
#include "command.hpp"

namespace tercel::cli {
namespace {

class Unbuilt final : public Command {
 public:
  Usage usage() override { return {"record", "Not built yet", "  tercel record --json", {}}; }
  void run() override { fail("record is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<Unbuilt>(); }

}  // namespace tercel::cli
