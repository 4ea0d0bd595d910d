// Stands in for libhiprtc: g++ builds the source for the test driver, so that it really runs. The
// results are kept in CACHE, by the source's hash. KIT is the folder of kernel.h.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

namespace {

struct Program {
  std::string source, code;
};

}  // namespace

extern "C" {

int hiprtcCreateProgram(Program** out, const char* source) { return *out = new Program{source}, 0; }
int hiprtcDestroyProgram(Program** program) { return delete *program, 0; }
int hiprtcGetCodeSize(Program* program, size_t* out) { return *out = program->code.size(), 0; }
int hiprtcGetCode(Program* program, char* out) { return program->code.copy(out, -1), 0; }
int hiprtcGetProgramLogSize(Program*, size_t* out) { return *out = 0, 0; }
int hiprtcGetProgramLog(Program*, char*) { return 0; }

// The source has one kernel.
int hiprtcCompileProgram(Program* program, int count, const char** options) {
  constexpr int failed = 6;
  if (count < 1 || std::string(options[0]).find("--offload-arch=gfx942") != 0) return failed;
  const std::string &source = program->source, mark = "__global__ void ";
  const size_t name = source.find(mark) + mark.size();
  const std::string path = CACHE "/" + std::to_string(std::hash<std::string>()(source)) + ".so";
  if (access(path.c_str(), R_OK) != 0) {
    const std::string draft = path + std::to_string(getpid());
    const std::string command = "g++ -std=c++17 -O2 -fPIC -shared -fno-gnu-unique -Wl,-Bsymbolic "
                                "-DKIT_HIP -include '" KIT "/kernel.h' -x c++ - -o '" + draft + "'";
    FILE* compiler = popen(command.c_str(), "w");
    std::fprintf(compiler, "%sKIT_EXPORT(%s);\n", source.c_str(),
                 source.substr(name, source.find('(', name) - name).c_str());
    if (pclose(compiler) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) return failed;
  }
  std::ifstream file(path, std::ios::binary);
  program->code.assign(std::istreambuf_iterator<char>(file), {});
  return 0;
}
}
