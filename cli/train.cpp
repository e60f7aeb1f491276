#include "base/fail.hpp"
#include "command.hpp"

namespace tercel::cli {
namespace {

class Unbuilt final : public Command {
 public:
  Usage usage() override { return {"train", "Not built yet", "  tercel train --json", {}}; }
  void run() override { fail("train is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<Unbuilt>(); }

}  // namespace tercel::cli
