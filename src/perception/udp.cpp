#include "perception/udp.hpp"

#include <asio/io_context.hpp>
#include <asio/ip/udp.hpp>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tercel::perception {

using asio::ip::udp;

struct UdpSender::State {
  asio::io_context context;
  udp::socket socket{context};
  udp::endpoint destination;
  bool connected = false;
};

UdpSender::UdpSender(const std::string& address) : state_(std::make_unique<State>()) {
  const size_t colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  std::string host = colon == std::string::npos || colon == 0 ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool number = port.size() <= 5 && is_digits(port);
  require(number && std::stoi(port) > 0 && std::stoi(port) <= UINT16_MAX,
          "UDP: `{}` is not a PORT from 1 to 65535, or HOST:PORT", address);
  try {
    // A name with both kinds of address, such as localhost, more often has its listener on IPv4.
    const auto found = udp::resolver(state_->context).resolve(host, port, udp::resolver::numeric_service);
    const auto v4 =
        std::find_if(found.begin(), found.end(), [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    state_->destination = *(v4 != found.end() ? v4 : found.begin());
    state_->socket.open(state_->destination.protocol());
    state_->socket.set_option(udp::socket::broadcast(true));
    state_->socket.non_blocking(true);
  } catch (const std::system_error& error) {
    fail("UDP: cannot send to {}: {}", address, error.code().message());
  }
}

UdpSender::~UdpSender() = default;

void UdpSender::send(std::string_view datagram) {
  // Only a connected socket hears of refusals. The network may be down at first, so it is connected here.
  asio::error_code error;
  if (!state_->connected) state_->socket.connect(state_->destination, error);
  state_->connected = !error;
  if (!error) state_->socket.send(asio::buffer(datagram), 0, error);
  if (error == asio::error::connection_refused) {
    // That was about the last datagram. A listener may have come since.
    state_->socket.send(asio::buffer(datagram), 0, error);
    fail("nobody listens there");
  }
  if (error) fail("cannot send: {}", error.message());
}

}  // namespace tercel::perception
