#pragma once

// All of Tercel's interface but <tercel/opencv.hpp>.
#include "tercel/classifier.hpp"
#include "tercel/detector.hpp"
#include "tercel/engine.hpp"
#include "tercel/error.hpp"
#include "tercel/flow.hpp"
#include "tercel/perception_loop.hpp"
#include "tercel/pilot.hpp"
