// Runs the scenario that its argument names. The test looks at what holds at each allocation.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "driver.h"
#include "nvtx_client.h"

using namespace nvtx;

static void observe() { kit::allocate(16); }

static void forms() {
  kit::start();
  Domain domain("library");
  EXPECT(push("narrow") == 0);
  EXPECT(push(L"wide \u00e9") == 1);
  EXPECT(push(Attributes(NARROW, "narrow attributes")) == 2);
  EXPECT(push(Attributes(WIDE, L"wide attributes")) == 3);
  EXPECT(domain.push({REGISTERED, domain.intern("registered")}) == 0);
  EXPECT(domain.push({REGISTERED, domain.intern(L"wide registered")}) == 1);
  observe();
  EXPECT(domain.pop() == 1 && domain.pop() == 0);
  for (int level = 3; level >= 0; level--) EXPECT(pop() == level);
  EXPECT(pop() < 0);

  uint64_t ranges[] = {start("a"), start(L"b"), start(Attributes(NARROW, "c"))};
  uint64_t inDomain = domain.start({NARROW, "d"});
  observe();
  end(ranges[1]);
  domain.end(inDomain);
  observe();
}

static void oddNames() {
  kit::start();
  Attributes tooShort(NARROW, "beyond the structure");
  tooShort.bytes = 8;
  push(static_cast<const char*>(nullptr));
  push(tooShort);
  push(Attributes(REGISTERED, &tooShort));
  push((L"x" + std::wstring(5000, L'\u00e9')).c_str());
  observe();
}

static void domains() {
  kit::start();
  Domain first("first"), second("second");
  first.push({NARROW, "a"});
  second.push({NARROW, "b"});
  push("c");
  EXPECT(Domain(L"first").pop() == 0);
  EXPECT(first.pop() < 0);
  first.push({NARROW, "d"});
  EXPECT(popWithPayload(first.handle) == 0);
  observe();
  pop();
  observe();
}

static void withoutGpu() {
  push("outer");
  push("closed");
  pop();
  start("open");
  end(start("ended"));
  setenv("PYTEST_CURRENT_TEST", "early (call)", 1);
}

static void early() {
  withoutGpu();
  std::atomic<int> step = 0;
  CUcontext context;
  std::thread worker([&] {
    push("worker");
    for (step = 1; step != 2;) std::this_thread::yield();
    CHECK(cuCtxSetCurrent(context));
    observe();
  });
  while (step != 1) std::this_thread::yield();
  context = kit::start();
  observe();
  step = 2;
  worker.join();
  pop();
  observe();
}

static void forked() {
  withoutGpu();
  if (fork() == 0) {
    kit::start();
    return observe();
  }
  int status;
  EXPECT(wait(&status) > 0 && status == 0);
}

static void tests() {
  kit::start();
  observe();
  for (auto value : {"t.py::a (setup)", "t.py::a (call)", "t.py::b[x (call)] (call)"}) {
    setenv("PYTEST_CURRENT_TEST", "never used the GPU (call)", 1);
    setenv("PYTEST_CURRENT_TEST", value, 1);
    EXPECT(std::string(getenv("PYTEST_CURRENT_TEST")) == value);
    observe();
    observe();
  }
  unsetenv("PYTEST_CURRENT_TEST");
  EXPECT(!getenv("PYTEST_CURRENT_TEST"));
  observe();
}

static void oneRange() {
  kit::start();
  push("step");
  observe();
}

int main(int, char** argv) {
  EXPECT(attach());
  const std::map<std::string, void (*)()> scenarios = {
      {"forms", forms}, {"odd-names", oddNames}, {"domains", domains}, {"without-gpu", withoutGpu},
      {"early", early}, {"forked", forked},      {"tests", tests},     {"one-range", oneRange},
  };
  scenarios.at(argv[1])();
}
