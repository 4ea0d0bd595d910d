// Stands in for libroctx64, and for a tool of rocprofiler-sdk's.
#include <cstdio>

extern "C" {
int roctxRangePushA(const char*) { return 41; }
int roctxRangePop() { return 42; }
long roctxRangeStartA(const char*) { return 43; }
void roctxRangeStop(long id) { std::printf("stopped %ld\n", id); }
#ifdef TOOL
void* rocprofiler_configure() { return std::puts("configured"), nullptr; }
#endif
}
