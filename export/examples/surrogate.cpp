#include "surrogate.h"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int newest_format = 2;
thread_local std::string last_error;

// A tensor for one simulation, allocated once.
struct Tensor {
  std::vector<int64_t> shape;
  std::vector<float> values;

  explicit Tensor(const Ort::TypeInfo &type) : shape(type.GetTensorTypeAndShapeInfo().GetShape()) {
    shape[0] = 1;
    size_t count = 1;
    for (int64_t side : shape) count *= side;
    values.resize(count);
  }

  Ort::Value view() {
    auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
    return Ort::Value::CreateTensor<float>(cpu, values.data(), values.size(), shape.data(), shape.size());
  }
};

Ort::Session open_session(Ort::Env &env, const char *path) {
  Ort::SessionOptions options;
  Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, "batch", 1));
  return Ort::Session(env, std::filesystem::path(path).c_str(), options);
}

// The lines of one metadata entry, in the C locale whatever the host program's is.
std::istringstream metadata(const Ort::Session &session, const std::string &key) {
  Ort::AllocatorWithDefaultOptions allocator;
  auto text = session.GetModelMetadata().LookupCustomMetadataMapAllocated(("surrogate." + key).c_str(), allocator);
  if (!text) throw std::runtime_error("it is an ONNX file, but not a surrogate");
  std::istringstream lines(text.get());
  lines.imbue(std::locale::classic());
  return lines;
}

struct Check {
  std::string name;
  double low, high;
};

}  // namespace

struct surrogate {
  Ort::Env env{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session;
  Ort::IoBinding binding;
  std::map<std::string, Tensor> tensors;
  std::vector<Check> checks;
  int fewest_frames = 0;

  explicit surrogate(const char *path) : session(open_session(env, path)), binding(session) {
    int format = 0;
    metadata(session, "format_version") >> format;
    if (format > newest_format) throw std::runtime_error("it has the newer format " + std::to_string(format));
    auto names = metadata(session, "check_names");
    auto lows = metadata(session, "check_low"), highs = metadata(session, "check_high");
    for (Check check; std::getline(names, check.name) && lows >> check.low && highs >> check.high;)
      checks.push_back(check);

    Ort::AllocatorWithDefaultOptions allocator;
    for (size_t i = 0; i < session.GetInputCount(); ++i) {
      std::string name = session.GetInputNameAllocated(i, allocator).get();
      binding.BindInput(name.c_str(), tensors.emplace(name, session.GetInputTypeInfo(i)).first->second.view());
    }
    for (size_t i = 0; i < session.GetOutputCount(); ++i) {
      std::string name = session.GetOutputNameAllocated(i, allocator).get();
      binding.BindOutput(name.c_str(), tensors.emplace(name, session.GetOutputTypeInfo(i)).first->second.view());
    }
    fewest_frames = static_cast<int>(tensors.at("history").shape[1]);
    if (session.GetModelMetadata().LookupCustomMetadataMapAllocated("surrogate.fewest_frames", allocator))
      metadata(session, "fewest_frames") >> fewest_frames;
  }

  void load(const std::string &name, const float *values) {
    auto found = tensors.find(name);
    if (found == tensors.end()) {
      if (values) throw std::runtime_error("this model takes no " + name);
      return;
    }
    if (!values) throw std::runtime_error("this model needs " + name);
    std::copy_n(values, found->second.values.size(), found->second.values.begin());
  }

  bool passes() const {
    const auto &values = tensors.at("checks").values;
    for (size_t i = 0; i < checks.size(); ++i) {
      if (checks[i].low <= values[i] && values[i] <= checks[i].high) continue;  // false for NaN
      std::ostringstream text;
      text << "the " << checks[i].name << " is " << values[i] << ", outside " << checks[i].low << " to " << checks[i].high;
      last_error = text.str();
      return false;
    }
    return true;
  }
};

surrogate *surrogate_open_nd(const char *path, int *axes, int shape[5]) try {
  auto model = std::make_unique<surrogate>(path);
  const auto &sides = model->tensors.at("history").shape;  // batch, frames, fields, and the grid's
  if (sides.size() < 4 || sides.size() > 6) throw std::runtime_error("its grid must have one to three axes");
  *axes = static_cast<int>(sides.size()) - 3;
  for (size_t i = 1; i < 6; ++i) shape[i - 1] = i < sides.size() ? static_cast<int>(sides[i]) : 1;
  return model.release();
} catch (const std::exception &error) {
  last_error = std::string(path) + " cannot be used: " + error.what();
  return nullptr;
}

surrogate *surrogate_open(const char *path, int shape[4]) {
  int axes, sides[5];
  std::unique_ptr<surrogate> model(surrogate_open_nd(path, &axes, sides));
  if (!model) return nullptr;
  if (axes != 2) {
    last_error = std::string(path) + " has a " + std::to_string(axes) + "D grid: open it with surrogate_open_nd";
    return nullptr;
  }
  std::copy_n(sides, 4, shape);
  return model.release();
}

int surrogate_fewest_frames(const surrogate *model) { return model->fewest_frames; }

int surrogate_step(surrogate *model, float *history, const float *constants, const float *parameters) try {
  model->load("history", history);
  model->load("constants", constants);
  model->load("parameters", parameters);
  model->session.Run(Ort::RunOptions{nullptr}, model->binding);
  if (!model->passes()) return SURROGATE_CHECK_FAILED;
  const auto &next = model->tensors.at("next_history").values;
  std::copy(next.begin(), next.end(), history);
  if (model->tensors.count("memory")) model->load("memory", model->tensors.at("next_memory").values.data());
  return SURROGATE_OK;
} catch (const std::exception &error) {
  last_error = error.what();
  return SURROGATE_BAD_INPUT;
}

void surrogate_close(surrogate *model) { delete model; }

const char *surrogate_error(void) { return last_error.c_str(); }
