// compile TARGET < SOURCE > CODE: builds a code object with the real hiprtc, which needs no GPU.
#include <iostream>
#include <iterator>
#include <string>

extern "C" {
int hiprtcCreateProgram(void**, const char*, const char*, int, void*, void*);
int hiprtcCompileProgram(void*, int, const char**);
int hiprtcGetCodeSize(void*, size_t*);
int hiprtcGetCode(void*, char*);
}

int main(int, char** argv) {
  const std::string source(std::istreambuf_iterator<char>(std::cin), {});
  const std::string target = std::string("--offload-arch=") + argv[1];
  const char* options[] = {target.c_str()};
  void* program;
  size_t bytes;
  if (hiprtcCreateProgram(&program, source.c_str(), "kernels.hip", 0, nullptr, nullptr) ||
      hiprtcCompileProgram(program, 1, options) || hiprtcGetCodeSize(program, &bytes)) {
    return 1;
  }
  std::string code(bytes, 0);
  hiprtcGetCode(program, code.data());
  std::cout << code;
}
