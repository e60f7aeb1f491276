#include <opencv2/dnn.hpp>

#include "media/opencv/parts.hpp"

namespace tercel::media {
namespace {

/// OpenCV decodes a Darknet head in a Permute and a Region layer, whereas Tercel's model ends before them.
std::vector<std::string> darknet_outputs(cv::dnn::Net& net) {
  std::vector<std::string> names;
  for (const int id : net.getUnconnectedOutLayers()) {
    cv::Ptr<cv::dnn::Layer> layer = net.getLayer(id);
    if (layer->type == "Region") {
      const std::string permute = net.getLayerInputs(id).at(0)->name;
      layer = net.getLayerInputs(net.getLayerId(permute)).at(0);
    }
    names.push_back(layer->name);
  }
  return names;
}

class Network final : public OpenCvNetwork {
 public:
  explicit Network(const OpenCvModel& model) {
    if (model.threads > 0) cv::setNumThreads(model.threads);
    if (model.darknet_weights.empty()) {
      net_ = cv::dnn::readNetFromONNX(model.path.string());
      input_names_ = model.inputs;
      output_names_ = model.outputs;
    } else {
      net_ = cv::dnn::readNetFromDarknet(model.path.string(), model.darknet_weights.string());
      input_names_ = {""};
      output_names_ = darknet_outputs(net_);
    }
  }

  std::vector<Tensor> run(std::span<const Tensor> inputs) override {
    translate_errors([&] {
      for (size_t index = 0; index < inputs.size(); ++index) {
        const Tensor& input = inputs[index];
        const std::vector<int> sizes(input.shape().begin(), input.shape().end());
        net_.setInput(cv::Mat(sizes, CV_32F, const_cast<float*>(input.data<float>())), input_names_.at(index));
      }
      net_.forward(outputs_, output_names_);
    });
    std::vector<Tensor> results;
    for (const cv::Mat& output : outputs_) {
      require(output.type() == CV_32F && output.isContinuous(), "OpenCV gave an output that is not float32");
      results.emplace_back(DataType::Float32, Shape(output.size.p, output.size.p + output.dims), output.data);
    }
    return results;
  }

 private:
  cv::dnn::Net net_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<cv::Mat> outputs_;
};

}  // namespace

std::unique_ptr<OpenCvNetwork> read_network(const OpenCvModel& model) { return std::make_unique<Network>(model); }

}  // namespace tercel::media
