#pragma once

#include "tercel/image.hpp"

namespace tercel {

/// Specialise this, with a `static ImageView view(const T&)`, to pass frames of your own type.
/// <tercel/opencv.hpp> does so for cv::Mat.
template <typename T>
struct ImageAdapter;

/// The parameter type of whatever takes a frame: an ImageView, or anything with an ImageAdapter.
struct FrameView : ImageView {
  FrameView(const ImageView& image) : ImageView(image) {}

  template <typename T>
    requires requires(const T& image) { ImageAdapter<T>::view(image); }
  FrameView(const T& image) : ImageView(ImageAdapter<T>::view(image)) {}
};

}  // namespace tercel
