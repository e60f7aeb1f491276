#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tasks/image_input.hpp"
#include "tercel/engine.hpp"

namespace tercel {
class Program;
}

namespace tercel::tasks {

/// All that turns a model into a classifier.
struct ClassifierRecipe {
  ImageInput input;
  Model::Body ending;  ///< Its output has each class's probability.
  std::vector<std::string> labels;
};

/// Whether the model's one output is a number for each class.
bool is_classifier(const Model& model);
ClassifierRecipe classifier_recipe(const Model& model);
std::shared_ptr<const Program> classifier_program(const Engine& engine, const ClassifierRecipe& recipe);

}  // namespace tercel::tasks
