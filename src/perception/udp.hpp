#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace tercel::perception {

class UdpSender {
 public:
  static constexpr size_t kMostBytes = 65'000;

  /// A PORT on this machine, HOST:PORT or [IPv6]:PORT.
  explicit UdpSender(const std::string& address);
  UdpSender(const UdpSender&) = delete;
  UdpSender& operator=(const UdpSender&) = delete;
  ~UdpSender();

  /// Never waits. Throws if it cannot send, or has learnt that nobody took the last datagram.
  void send(std::string_view datagram);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercel::perception
