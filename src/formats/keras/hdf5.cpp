#include "formats/keras/hdf5.hpp"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tercel::keras {
namespace {

template <typename Status>
Status checked(Status status) {
  require(status >= 0, "the HDF5 file is damaged");
  return status;
}

/// Closes any of HDF5's handles.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

herr_t refuse_link(const char*, const char*, const char*, const char*, unsigned*, hid_t, void*) { return -1; }

}  // namespace

Hdf5File::Hdf5File(std::span<const std::byte> bytes)
    : arrays_("the unpacked weights", limits::kUnpackedBytes + limits::kUnpackedRatio * bytes.size()) {
  H5PLset_loading_state(0);  // A file must not choose a filter plug-in to load.
  file_ = H5LTopen_file_image(const_cast<std::byte*>(bytes.data()), bytes.size(),
                              H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE);
  require(file_ >= 0, "the file is cut short, or is not a Keras model");
  links_ = H5Pcreate(H5P_DATASET_ACCESS);
  H5Pset_elink_cb(links_, refuse_link, nullptr);
}

Hdf5File::~Hdf5File() {
  H5Pclose(links_);
  H5Fclose(file_);
}

std::vector<std::string> Hdf5File::paths() const {
  std::vector<std::string> paths;
  const auto note = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    auto& found = *static_cast<std::vector<std::string>*>(list);
    found.emplace_back(name);
    return found.size() <= limits::kNodes ? 0 : -1;
  };
  checked(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_NATIVE, note, &paths));
  return paths;
}

std::vector<std::string> Hdf5File::texts(const std::string& group, const std::string& attribute) const {
  if (H5Aexists_by_name(file_, group.c_str(), attribute.c_str(), links_) <= 0) return {};
  const Handle owner(H5Oopen(file_, group.c_str(), links_));
  const Handle stored(H5Aopen(owner, attribute.c_str(), H5P_DEFAULT));
  const Handle type(H5Aget_type(stored));
  const auto count = static_cast<size_t>(checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(stored)))));
  if (count == 0) return {};  // h5py saves an empty list as numbers.
  const size_t width = H5Tget_size(type);
  require(H5Tget_class(type) == H5T_STRING && width > 0 && count <= limits::kDescriptionBytes / width,
          "the attribute {} is not text, or is too long", attribute);

  std::vector<std::string> texts;
  if (checked(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> pointers(count);
    checked(H5Aread(stored, type, static_cast<void*>(pointers.data())));
    for (char* pointer : pointers) {
      texts.emplace_back(pointer == nullptr ? "" : pointer);
      H5free_memory(pointer);
    }
  } else {
    std::string packed(count * width, '\0');
    checked(H5Aread(stored, type, packed.data()));
    for (size_t at = 0; at < packed.size(); at += width) {
      const std::string_view padded = std::string_view(packed).substr(at, width);
      texts.emplace_back(padded.substr(0, padded.find('\0')));
    }
  }
  return texts;
}

Tensor Hdf5File::array(const std::string& path) {
  return within(path, [&] {
    const Handle dataset(H5Dopen2(file_, path.c_str(), links_));
    const Handle properties(H5Dget_create_plist(dataset));
    require(H5Pget_layout(properties) != H5D_VIRTUAL && H5Pget_external_count(properties) == 0,
            "the array is kept in another file, which is never read");
    const Handle space(H5Dget_space(dataset));
    std::array<hsize_t, H5S_MAX_RANK> sizes{};
    const int rank = checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
    const Shape shape(sizes.begin(), sizes.begin() + rank);

    arrays_.spend(static_cast<size_t>(element_count(shape)) * sizeof(float));
    Tensor tensor(DataType::Float32, shape);
    checked(H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.data()));
    return tensor;
  });
}

}  // namespace tercel::keras
