// rollout_cpp MODEL.onnx START.f32 STEPS OUT.f32, where both files are raw float32 (time, field, *grid).
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "surrogate.h"

static int fail(const std::string &why, int status = SURROGATE_BAD_INPUT) {
  std::cerr << why << '\n';
  return status;
}

int main(int argc, char **argv) {
  if (argc != 5) return fail("usage: rollout_cpp MODEL.onnx START.f32 STEPS OUT.f32");
  int axes, shape[5];
  std::unique_ptr<surrogate, decltype(&surrogate_close)> model(surrogate_open_nd(argv[1], &axes, shape),
                                                               surrogate_close);
  if (!model) return fail(surrogate_error());
  const long length = shape[0], frame = 1L * shape[1] * shape[2] * shape[3] * shape[4], bytes = frame * sizeof(float);

  std::ifstream start(argv[2], std::ios::binary | std::ios::ate);
  const long size = start.tellg(), frames = size / bytes;
  const int fewest = surrogate_fewest_frames(model.get());
  if (frames < fewest || size % bytes) return fail("the start must hold whole frames, at least " + std::to_string(fewest));
  std::vector<float> given(frames * frame), history(length * frame), newest(frame);
  start.seekg(0).read(reinterpret_cast<char *>(given.data()), size);

  std::ofstream out(argv[4], std::ios::binary);
  for (long step = length - frames; step <= std::atol(argv[3]); ++step) {
    if (step <= 0)  // a true window; the earlier ones only prime the memory
      std::copy_n(given.begin() + (frames - length + step) * frame, history.size(), history.begin());
    std::copy(history.end() - frame, history.end(), newest.begin());
    if (int status = surrogate_step(model.get(), history.data(), nullptr, nullptr))
      return fail("step " + std::to_string(step) + ": " + surrogate_error(), status);
    if (step > 0) out.write(reinterpret_cast<const char *>(newest.data()), bytes);
  }
  return out.flush() ? 0 : fail(std::string("cannot write ") + argv[4]);
}
