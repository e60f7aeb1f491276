#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/allowance.hpp"
#include "tercel/tensor.hpp"

namespace tercel::keras {

/// An HDF5 file in memory. Nothing outside those bytes is read, whatever the file links to.
/// Use it only through in_child_process.
class Hdf5File {
 public:
  /// The bytes must outlive the file.
  explicit Hdf5File(std::span<const std::byte> bytes);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  /// The path of every group and array, without the leading slash.
  [[nodiscard]] std::vector<std::string> paths() const;
  /// An attribute's strings; none if it or the group is absent.
  [[nodiscard]] std::vector<std::string> texts(const std::string& group, const std::string& attribute) const;
  /// An array, as float32.
  Tensor array(const std::string& path);

 private:
  int64_t file_ = -1;
  int64_t links_ = -1;
  Allowance arrays_;
};

}  // namespace tercel::keras
