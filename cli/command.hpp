#pragma once

#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace tercel::cli {

/// A wrong call, as opposed to bad input. The exit status is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by a command that has reported its failures itself. The exit status is 1.
struct ReportedFailure : std::exception {};

struct Option {
  using Target = std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*>;

  std::string names;  ///< "-o,--output", or "MODEL" for a positional argument.
  Target target;      ///< What it holds beforehand is the default.
  std::string help;
  std::string value;  ///< What the help calls its value, such as "FILE".
  bool required = false;
  std::vector<std::string> choices;
  double least = 0;  ///< For numbers.
  double most = std::numeric_limits<int>::max();
};

struct Usage {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
};

/// A command holds its options' values. main.cpp adds the options that all have, such as --json and --config.
class Command {
 public:
  virtual ~Command() = default;

  virtual Usage usage() = 0;
  virtual void run() = 0;

  bool json = false;  ///< Whether standard output is to hold only JSON.
};

std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> build_command();
std::unique_ptr<Command> classify_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> convert_command();
std::unique_ptr<Command> detect_command();
std::unique_ptr<Command> drive_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> flow_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> record_command();
std::unique_ptr<Command> run_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> track_command();
std::unique_ptr<Command> train_command();

}  // namespace tercel::cli
