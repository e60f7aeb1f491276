#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <array>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "command.hpp"
#include "config.hpp"
#include "media/sources.hpp"

namespace tercel::cli {
namespace {

// In the order in which the help lists them.
constexpr std::array kCommands{
    detect_command,    //
    classify_command,  //
    flow_command,      //
    track_command,     //
    run_command,       //
    bench_command,     //
    eval_command,      //
    compare_command,   //
    sweep_command,     //
    inspect_command,   //
    build_command,     //
    convert_command,   //
    train_command,     //
    record_command,    //
    drive_command,     //
};

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

std::string default_of(const Option::Target& target) {
  if (const auto* text = std::get_if<std::string*>(&target)) return **text;
  if (const auto* count = std::get_if<int*>(&target)) return **count != 0 ? std::to_string(**count) : "";
  if (const auto* number = std::get_if<double*>(&target)) return fmt::format("{:g}", **number);
  return "";
}

/// A command as the parser knows it.
class Subcommand {
 public:
  Subcommand(CLI::App& app, std::unique_ptr<Command> command)
      : command_(std::move(command)), usage_(command_->usage()) {
    usage_.options.insert(
        usage_.options.end(),
        {{"--json", &command_->json, "Print only JSON on standard output"},
         {"--config", &config_file_, "A JSON object of options; the command line overrides it", "FILE"},
         {.names = "--log-level", .target = &log_level_, .help = "What to tell on standard error", .choices = kLevels},
         {"--log-file", &log_file_, "Also append the log to this file", "FILE"}});
    parser_ = app.add_subcommand(usage_.name, usage_.summary)->footer("Examples:\n" + usage_.examples);
    for (const Option& option : usage_.options) parsed_.push_back(declare(option));
  }

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }
  [[nodiscard]] bool has_option(const std::string& key) const {
    return std::ranges::any_of(usage_.options, [&](const Option& option) { return key_of(option) == key; });
  }
  [[nodiscard]] Config config() const {
    const CLI::Option* file = parser_->get_option("--config");
    return file->empty() ? Config{} : read_config(file->results().back());
  }

  void run(const Config& config) {
    for (size_t index = 0; index < parsed_.size(); ++index) {
      const Option& option = usage_.options[index];
      std::vector<std::string> words = parsed_[index]->results();
      const auto configured = config.find(key_of(option));
      if (words.empty() && configured != config.end()) words = configured->second;
      try {
        require(!words.empty() || !option.required, "this is required");
        if (!words.empty()) store(option, words);
      } catch (const Error& error) {
        throw UsageError(fmt::format("{}: {}", parsed_[index]->get_name(), error.what()));
      }
    }
    log::configure(static_cast<log::Level>(std::ranges::find(kLevels, log_level_) - kLevels.begin()), log_file_);
    command_->run();
  }

 private:
  static inline const std::vector<std::string> kLevels{"debug", "info", "warning", "error", "off"};

  CLI::Option* declare(const Option& option) {
    const std::string help = option.help + (option.required && option.names.starts_with('-') ? " (required)" : "");
    if (std::holds_alternative<bool*>(option.target)) return parser_->add_flag(option.names, help);
    CLI::Option* parsed = parser_->add_option(option.names, CLI::callback_t(), help);
    parsed->type_name(option.choices.empty() ? option.value : join(option.choices, "|"));
    parsed->default_str(default_of(option.target))->take_all();
    const bool list = std::holds_alternative<std::vector<std::string>*>(option.target);
    if (list && !option.names.starts_with('-')) parsed->expected(1, -1)->allow_extra_args();
    return parsed;
  }

  std::unique_ptr<Command> command_;
  Usage usage_;
  std::string config_file_;
  std::string log_level_ = "info";
  std::string log_file_;
  CLI::App* parser_ = nullptr;
  std::vector<CLI::Option*> parsed_;
};

void run(int count, char** arguments) {
  CLI::App app("Compiles and runs camera networks, one frame at a time.", "tercel");
  app.set_version_flag("--version", "tercel " TERCEL_VERSION);
  app.footer("Example:\n  tercel detect yolov4.cfg street.jpg -o boxes.jpg\n\n`tercel COMMAND --help` tells more.");
  app.require_subcommand(0, 1);
  std::vector<std::unique_ptr<Subcommand>> commands;
  commands.reserve(kCommands.size());
  for (const auto make : kCommands) commands.push_back(std::make_unique<Subcommand>(app, make()));

  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  const auto chosen = std::ranges::find_if(commands, [](const auto& command) { return command->chosen(); });
  if (chosen == commands.end()) throw UsageError("name a command, such as detect");

  // One file may serve several commands, so a key is wrong only if none has it.
  const Config config = (*chosen)->config();
  for (const auto& entry : config) {
    const auto has_it = [&](const auto& command) { return command->has_option(entry.first); };
    require(std::ranges::any_of(commands, has_it), "the --config file sets `{}`, which is no option", entry.first);
  }
  (*chosen)->run(config);
}

/// An address in the wrong place is quoted as a file's name or an option's value.
std::string message_of(const std::exception& error) {
  const std::string_view text = error.what();
  return text.contains("://") ? media::without_secrets(text) : std::string(text);
}

}  // namespace
}  // namespace tercel::cli

int main(int count, char** arguments) {
  using namespace tercel;
  try {
    cli::run(count, arguments);
    return 0;
  } catch (const cli::UsageError& error) {
    log::write(log::Level::Error, cli::message_of(error) + " (see --help)");
    return cli::kWrongCall;
  } catch (const cli::ReportedFailure&) {
    return cli::kFailure;
  } catch (const std::exception& error) {
    log::write(log::Level::Error, cli::message_of(error));
    return cli::kFailure;
  }
}
