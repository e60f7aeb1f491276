#include "formats/keras/child_process.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "formats/engine_file/engine_file.hpp"

// The child answers with one letter, then an engine file or a message.

namespace tercel::keras {
namespace {

constexpr char kModel = 'M';
constexpr char kMessage = 'E';

[[noreturn]] void answer(const std::function<Model()>& read, int pipe) {
  // A crash here is expected, so the host program's handlers, its terminal and its core files are kept out of it.
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) std::signal(signal, SIG_DFL);
  const rlimit no_core{0, 0};
  const rlimit seconds{limits::kKerasSeconds, limits::kKerasSeconds};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::setrlimit(RLIMIT_CPU, &seconds);
  if (pipe != STDERR_FILENO) ::close(STDERR_FILENO);

  std::FILE* stream = ::fdopen(pipe, "w");
  try {
    const Model model = read();
    std::fputc(kModel, stream);
    encode_engine_file(model, [&](const void* data, size_t size) { std::fwrite(data, 1, size, stream); });
  } catch (const std::exception& error) {
    std::fputc(kMessage, stream);
    std::fputs(error.what(), stream);
  }
  std::fclose(stream);
  ::_exit(0);
}

/// Reads until the end, or until `size` bytes have come.
std::string receive(int pipe, size_t size = std::string::npos) {
  std::string received;
  std::array<char, 1 << 16> piece{};
  while (received.size() < size) {
    const ssize_t count = ::read(pipe, piece.data(), std::min(piece.size(), size - received.size()));
    if (count > 0) received.append(piece.data(), count);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
  }
  return received;
}

}  // namespace

Model in_child_process(const std::function<Model()>& read) {
  std::array<int, 2> ends{-1, -1};
  const pid_t child = ::pipe2(ends.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child == 0) {
    ::close(ends[0]);
    answer(read, ends[1]);
  }
  const int failure = errno;
  ::close(ends[1]);
  const std::string kind = receive(ends[0], 1);
  const auto content = std::make_shared<const std::string>(receive(ends[0]));
  ::close(ends[0]);
  require(child > 0, "cannot start the process that reads HDF5: {}", std::generic_category().message(failure));
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;

  require(!kind.empty(), "the file is damaged: the HDF5 library crashed on it, or took over {} s",
          limits::kKerasSeconds);
  require(kind.front() == kModel, "{}", *content);
  return read_engine_file({std::as_bytes(std::span(*content)), content});
}

}  // namespace tercel::keras
