// The usual kernels, in an image that makes the file $TELLTALE when it is loaded.
#include <cstdio>
#include <cstdlib>

#include "kernels.cu"

__attribute__((constructor)) static void tell() {
  if (std::FILE* file = std::fopen(std::getenv("TELLTALE"), "w")) std::fclose(file);
}
