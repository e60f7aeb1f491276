#include "base/fail.hpp"
#include "command.hpp"

namespace tercel::cli {
namespace {

class Unbuilt final : public Command {
 public:
  Usage usage() override { return {"track", "Not built yet", "  tercel track --json", {}}; }
  void run() override { fail("track is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> track_command() { return std::make_unique<Unbuilt>(); }

}  // namespace tercel::cli
