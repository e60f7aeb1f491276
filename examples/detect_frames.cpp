// The C++ interface in an OpenCV program: detect_frames MODEL VIDEO

#include <cstdio>
#include <opencv2/videoio.hpp>
#include <tercel/opencv.hpp>
#include <tercel/tercel.hpp>

int main(int count, char** arguments) {
  try {
    if (count != 3) throw tercel::Error("usage: detect_frames MODEL VIDEO");
    tercel::Detector detector(tercel::Engine::build(arguments[1], {.device = "cpu"}));
    cv::VideoCapture video(arguments[2]);
    if (!video.isOpened()) throw tercel::Error("cannot open the video");
    cv::Mat frame;
    for (int index = 0; video.read(frame); ++index) {
      for (const tercel::Detection& found : detector.infer(frame, 0.5F)) {
        std::printf("frame %d: %s at %.0f,%.0f\n", index, std::string(found.label).c_str(), found.box.left,
                    found.box.top);
      }
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
