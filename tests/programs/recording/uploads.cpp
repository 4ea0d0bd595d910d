// uploads BYTES noise|zeros TIMES: uploads the same bytes again and again, and reads them back.
#include <random>

#include "driver.h"

int main(int, char** argv) {
  kit::start();
  const size_t bytes = std::atol(argv[1]);
  std::vector<uint64_t> words(bytes / 8 + 1);
  std::mt19937_64 random(1);
  if (std::strcmp(argv[2], "noise") == 0) {
    for (uint64_t& word : words) word = random();
  }
  for (int times = std::atoi(argv[3]); times > 0; times--) {
    CUdeviceptr buffer = kit::allocate(bytes);
    CHECK(cuMemcpyHtoD_v2(buffer, words.data(), bytes));
    EXPECT(std::memcmp(kit::download<char>(buffer, bytes).data(), words.data(), bytes) == 0);
  }
}
