// A count in a file, which a test can read while the program runs and however it ends.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "driver.h"

inline std::atomic<uint32_t>& sharedCount(const char* path) {
  int file = open(path, O_RDWR | O_CREAT, 0600);
  EXPECT(ftruncate(file, 4) == 0);
  void* mapped = mmap(nullptr, 4, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  EXPECT(mapped != MAP_FAILED);
  close(file);
  return *static_cast<std::atomic<uint32_t>*>(mapped);
}
