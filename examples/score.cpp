// Scores one row with ONNX Runtime alone. Usage: score MODEL.onnx VALUE...
#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 3) return std::fprintf(stderr, "usage: score MODEL.onnx VALUE...\n"), 2;
  std::vector<double> row;
  for (int i = 2; i < argc; ++i) row.push_back(std::stod(argv[i]));

  Ort::Env environment;
  Ort::Session session(environment, argv[1], Ort::SessionOptions{});
  const int64_t shape[] = {1, static_cast<int64_t>(row.size())};
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto x = Ort::Value::CreateTensor<double>(memory, row.data(), row.size(), shape, 2);
  const char* input = "x";
  const char* output = "log_ratio";
  const auto results = session.Run(Ort::RunOptions{}, &input, &x, 1, &output, 1);
  std::printf("%.9g\n", results[0].GetTensorData<double>()[0]);
}
