// Makes NaNs and infinities in the way that its command line names.
#include <unistd.h>

#include <sstream>

#include "../ranks/nccl.h"
#include "tensors.h"

// Each is above zero, except for one element.
static Tensor uploaded(float odd, int at = 2 * COLUMNS + 7) {
  const Tensor tensor;
  std::vector<float> data(SIZE, 2);
  data[at] = odd;
  CHECK(cuMemcpyHtoD_v2(tensor, data.data(), 4 * SIZE));  // upload
  return tensor;
}

static void readSum(const Tensor& values) {
  const Tensor total(ScalarType::Float, {});
  LAUNCH(1, "sum", values, SIZE, total);
  valuesOf(total, 1);
}

static Tensor narrowedAndBack(const Tensor& hidden) {
  const Tensor narrow(ScalarType::Half), wide, centred;
  LAUNCH(SIZE, "to_half", hidden, narrow);  // narrow
  LAUNCH(SIZE, "to_float", narrow, wide);
  LAUNCH(SIZE, "subtract", wide, wide, centred);
  return centred;
}

static Tensor mask() {
  const Tensor tensor;
  LAUNCH(SIZE, "constant", tensor, 0.0f);
  LAUNCH(5, "masked_fill", tensor, -INFINITY, Tensor(), Tensor());
  return tensor;
}

// The sum has a NaN, whatever this rank sends.
static void allReduce(const Tensor& gradients, const Tensor& bucket) {
  Communicator comm{1, kit::function(module, "deliver_nan")};
  CHECK(cuMemcpyDtoD_v2(bucket, gradients, 4 * SIZE));
  CHECK(ncclAllReduce(bucket, bucket, SIZE, WORD, 0, &comm, stream));  // all-reduce
  CHECK(cuMemcpyDtoD_v2(gradients, bucket, 4 * SIZE));
}

// The gradients overflow in steps 2 and 5, the last.
static void trainWithScaler() {
  const Tensor weights = uploaded(1), found(ScalarType::Float, {}), masked = mask(), bucket;
  std::optional<Tensor> gradients;
  for (int step = 0; step < 6; step++) {
    const Tensor scores, attention, scaled;
    LAUNCH(SIZE, "add", weights, masked, scores);
    LAUNCH(SIZE, "weigh", scores, attention);
    readSum(attention);
    LAUNCH(SIZE, "scale", weights, scaled, step % 3 == 2 ? 65536.0f : 2.0f);
    gradients = narrowedAndBack(scaled);
    if (has("ranks") && step % 3 == 2) allReduce(*gradients, bucket);
    readSum(*gradients);
    LAUNCH(1, "constant", found, 0.0f);
    LAUNCH(SIZE, "non_finite_check_and_unscale", *gradients, found, 0.5f);
    if (valuesOf(found, 1)[0] == 0 || has("never-skips")) LAUNCH(SIZE, "add", weights, *gradients, weights);
  }
}

// Its gradients are kept, and clipping spreads the last step's overflow to one that was finite.
static void trainWithClipping() {
  const Tensor weights = uploaded(1), found(ScalarType::Float, {}), first, second, statistics = uploaded(1);
  for (int step = 0; step < 6; step++) {
    const Tensor scaled, norm;
    LAUNCH(SIZE, "scale", weights, scaled, step == 5 ? 65536.0f : 2.0f);
    const Tensor hidden = narrowedAndBack(scaled);
    if (has("statistics")) LAUNCH(SIZE, "add", statistics, hidden, statistics);
    LAUNCH(SIZE, "scale", hidden, first, 1.0f);
    LAUNCH(SIZE, "ramp", second);
    for (const Tensor& it : {first, second}) LAUNCH(SIZE, "non_finite_check_and_unscale", it, found, 0.5f);
    LAUNCH(SIZE, "multiply", first, first, norm);
    LAUNCH(SIZE, "multiply", second, norm, second);
  }
}

// Whether its gradients overflow depends on the process, and it is recorded where they do not.
static void trainNearOverflow() {
  const Tensor weights = uploaded(1), found(ScalarType::Float, {});
  for (int step = 0; step < 6; step++) {
    const Tensor noisy, gradients;
    LAUNCH(SIZE, "noisy_copy", weights, noisy, Settings{});
    readSum(noisy);
    LAUNCH(SIZE, "overflow_in_replay", noisy, gradients, step == 3 ? getpid() : 0);
    LAUNCH(1, "constant", found, 0.0f);
    LAUNCH(SIZE, "non_finite_check_and_unscale", gradients, found, 0.5f);
    if (valuesOf(found, 1)[0] == 0) LAUNCH(SIZE, "add", weights, gradients, weights);
  }
}

static void ruinWeights() {
  const Tensor weights = uploaded(1);
  for (int step = 0; step < 6; step++) {
    const Tensor lengths = uploaded(step == 3 ? 0 : 1), gradients;
    LAUNCH(SIZE, "divide", weights, lengths, gradients);  // divide
    LAUNCH(SIZE, "subtract", weights, gradients, weights);
  }
}

// Values go wrong in step 280. An early cause leaves them where nothing looks until then.
static void trainForLong() {
  const Tensor weights = uploaded(1), found(ScalarType::Float, {}), masked = mask(), zeros = uploaded(0), kept;
  const CUdeviceptr untyped = pool->take();
  c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(untyped), 4 * SIZE, 0, 0, {1, 0});
  if (has("early-minus")) LAUNCH(SIZE, "divide", uploaded(-1), zeros, kept);  // early
  if (has("early-bounds")) LAUNCH(SIZE, "scale", uploaded(INFINITY), untyped, 1.0f);
  if (has("early-untyped")) LAUNCH(SIZE, "scale", narrowedAndBack(uploaded(1e6)), untyped, 1.0f);
  for (int step = 0; step < 300; step++) {
    const Tensor scores, attention, scaled;
    const bool isLate = step == 280, isSkipped = has("skips") && step % 100 == 50;
    LAUNCH(SIZE, "add", weights, masked, scores);
    LAUNCH(SIZE, "weigh", scores, attention);
    LAUNCH(SIZE, "scale", weights, scaled, isSkipped || isLate && has("overflows") ? 65536.0f : 2.0f);
    const Tensor gradients = narrowedAndBack(scaled);
    if (isLate && has("multiplied")) LAUNCH(SIZE, "multiply", kept, zeros, gradients);
    if (isLate && has("in-place")) LAUNCH(SIZE, "scale", kept, kept, 0.0f), readSum(kept);
    if (isLate && has("floored")) LAUNCH(1, "at_least", kept + 4 * (2 * COLUMNS + 7), found, -INFINITY), valuesOf(found, 1);
    if (isLate && has("negated-mask")) LAUNCH(SIZE, "scale", masked, masked, -1.0f), readSum(masked);
    if (isLate && has("negated-mask")) LAUNCH(SIZE, "scale", masked, masked, -1.0f);
    if (isLate && has("early-bounds")) LAUNCH(SIZE, "scale", untyped, scores, 1.0f), readSum(scores);
    if (isLate && has("early-untyped")) LAUNCH(SIZE, "scale", untyped, gradients, 1.0f);
    if (step >= 280 && has("each-step")) {
      LAUNCH(SIZE, "divide", zeros, zeros, attention);  // each
      readSum(attention);
    }
    if (!has("silent")) readSum(gradients);
    if (isSkipped) LAUNCH(SIZE, "non_finite_check_and_unscale", gradients, found, 0.5f);
    else LAUNCH(SIZE, "add", weights, gradients, weights);
  }
}

// Each step ends with a kernel that waits for the next step.
static void waitAcrossSteps() {
  const Tensor values = uploaded(1), flag(ScalarType::Int, {});
  const CUstream setter = kit::createStream(), waiter = kit::createStream();
  CHECK(cuMemsetD8_v2(flag, 0, 4));
  CHECK(cuCtxSynchronize());
  for (int step = 0; step <= 120; step++) {
    stream = setter;
    LAUNCH(1, "set_flag", flag, step);
    LAUNCH(SIZE, "scale", values, Tensor(), 2.0f);
    stream = waiter;
    if (step < 120) LAUNCH(1, "await_flag", flag, step + 1);
  }
  CHECK(cuCtxSynchronize());
}

static void runWords() {
  if (has("waits-across-steps")) waitAcrossSteps();
  if (has("faults-when-finite")) {
    const Tensor zeros = uploaded(0), quotient, result;
    LAUNCH(SIZE, "divide", zeros, zeros, quotient);  // divide
    LAUNCH(SIZE, "fault_below_one", quotient, result);
    readSum(result);
  }
  if (has("many-steps")) trainForLong();
  if (has("overflow")) {
    const Tensor centred = narrowedAndBack(uploaded(has("fixed") ? 9 : 90000)), count(ScalarType::Int, {});
    CHECK(cuMemsetD8_v2(count, 0, 4));
    LAUNCH(SIZE, "count_nan", centred, count);
    kit::download<int>(count, 1);
  }
  if (has("upload")) readSum(uploaded(NAN));
  if (has("scaler")) trainWithScaler();
  if (has("clipping")) trainWithClipping();
  if (has("near-overflow")) trainNearOverflow();
  if (has("freed-weights")) {
    ruinWeights();
    readSum(uploaded(1));
  }
  if (has("graph")) {
    const Tensor input = uploaded(1), output;
    const CUgraphExec graph = capture([&] {
      CHECK(cuMemcpyDtoDAsync_v2(output, narrowedAndBack(input), 4 * SIZE, stream));
    });
    for (float value : {5.0f, 1e6f}) {
      LAUNCH(1, "constant", input, value);
      CHECK(cuGraphLaunch(graph, nullptr));
      readSum(output);
    }
  }
  if (has("graph-output")) {
    const Tensor input = uploaded(1e6);
    CUdeviceptr output;
    const CUgraphExec graph = capture([&] { output = narrowedAndBack(input); });
    CHECK(cuGraphLaunch(graph, nullptr));
    const Tensor doubled;
    if (has("read")) valuesOf(output);
    else LAUNCH(SIZE, "scale", output, doubled, 2.0f);
  }
  if (has("graph-reuses")) {
    const Tensor zeros = uploaded(0);
    std::optional<Tensor> total;
    const CUgraphExec graph = capture([&] {
      std::optional<Tensor> quotient(std::in_place);
      const Tensor doubled;
      LAUNCH(SIZE, "divide", zeros, zeros, *quotient);
      LAUNCH(SIZE, "scale", *quotient, doubled, 2.0f);
      quotient.reset();
      LAUNCH(1, "sum", doubled, SIZE, total.emplace(ScalarType::Float, std::vector<int64_t>{}));
    });
    for (int turn = 0; turn < 2; turn++) CHECK(cuGraphLaunch(graph, nullptr));
    valuesOf(*total, 1);
  }
  if (has("long-line")) {
    {
      const Tensor zeros = uploaded(0), quotient;
      LAUNCH(SIZE, "divide", zeros, zeros, quotient);
      const std::vector<Tensor> temporaries(5);
    }
    readSum(uploaded(1));
  }
  if (has("resized")) {
    const Tensor values = narrowedAndBack(uploaded(has("made") ? 1 : 1e6)), result;
    const CUdeviceptr resized = pool->take();
    c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(resized), 4 * SIZE, 0, 0, {1, 0});
    if (has("cleaned")) LAUNCH(SIZE, "replace_nan", values, resized);
    else if (has("made")) LAUNCH(SIZE, "divide", uploaded(0), uploaded(0), resized);
    else LAUNCH(SIZE, "scale", values, resized, 2.0f);
    if (has("both")) LAUNCH(SIZE, "add", values, resized, result);
    else LAUNCH(SIZE, "scale", resized, result, 2.0f);
    readSum(result);
  }
  if (has("odd-size")) {
    const Tensor narrow(ScalarType::Half);
    LAUNCH(SIZE, "to_half_within", uploaded(1e6), narrow, 0x7c00);  // narrow
    valuesOf(narrow, SIZE / 2);
  }
  if (has("minus-infinity")) {
    const Tensor quotient, product;
    LAUNCH(SIZE, "divide", uploaded(-1), uploaded(0), quotient);  // divide
    LAUNCH(SIZE, "multiply", quotient, uploaded(0), product);
    readSum(product);
  }
  if (has("reduced")) {
    const Tensor gradients = narrowedAndBack(uploaded(has("finite") ? 1 : 1e6));
    allReduce(gradients, Tensor());
    readSum(gradients);
  }
  if (has("preset")) {
    const Tensor zeros = uploaded(0), quotient, total(ScalarType::Float, {});
    LAUNCH(SIZE, "constant", quotient, NAN);
    LAUNCH(SIZE, "divide", zeros, zeros, quotient);  // divide
    LAUNCH(1, "constant", total, NAN);
    LAUNCH(1, "sum", quotient, SIZE, total);
    valuesOf(total, 1);
  }
  if (has("distances")) readSum(uploaded(INFINITY));
  if (has("infinite-batch")) {
    const Tensor batch = uploaded(INFINITY), centred;
    LAUNCH(SIZE, "subtract", batch, batch, centred);
    readSum(centred);
  }
  if (has("masked-row")) {
    const Tensor masked = has("padded") ? Tensor() : mask(), shifted;
    // The padding is the top of a pointer into the stack.
    const struct { float value; uint32_t padding; } functor = {-INFINITY, 0x7ffc};
    if (has("padded")) LAUNCH(SIZE, "padded_fill", masked, functor);
    LAUNCH(SIZE, "subtract", masked, masked, shifted);  // shift
    readSum(shifted);
  }
  if (has("beside-mask")) {
    const Tensor masked, quotient, zeros = uploaded(0);
    LAUNCH(SIZE, "divide", uploaded(-1), zeros, masked);
    LAUNCH(SIZE, "divide_beside_mask", zeros, zeros, masked, quotient);  // beside
    readSum(quotient);
  }
  if (has("workspace")) {
    const Tensor partial(ScalarType::Byte, {4 * SIZE}), result, centred = narrowedAndBack(uploaded(1e6));
    for (int part : {0, 1}) LAUNCH(SIZE, "scale", part ? partial : centred, part ? result : partial, 2.0f);
    readSum(result);
  }
  if (has("table")) {
    const Tensor table(ScalarType::Long, {2}), values = narrowedAndBack(uploaded(1e6)), result;
    const CUdeviceptr pointers[] = {values, values};
    CHECK(cuMemcpyHtoD_v2(table, pointers, sizeof pointers));
    LAUNCH(SIZE, "add_through", table, result);
    readSum(result);
  }
  if (has("handled")) {
    const Tensor zeros = uploaded(0), quotient, cleaned;
    LAUNCH(SIZE, "divide", zeros, zeros, quotient);
    LAUNCH(SIZE, "replace_nan", quotient, cleaned);
    readSum(cleaned);
  }
  if (has("constants")) {
    const Tensor best, unset, masked = mask();
    LAUNCH(SIZE, "constant", best, INFINITY);
    LAUNCH(SIZE, "constant", unset, NAN);
    LAUNCH(9, "constant", unset, 1.0f);
    for (const Tensor& it : {best, unset, masked}) valuesOf(it);
  }
  if (has("unwritten")) {
    LAUNCH(SIZE, "constant", Tensor(ScalarType::Int), NAN);
    const Tensor padded, bytes(ScalarType::Byte, {4 * SIZE});
    LAUNCH(SIZE, "constant", bytes, NAN);
    LAUNCH(9, "ramp", padded);
    valuesOf(padded);
  }
  if (has("scratch")) {
    CUdeviceptr workspace = 0;
    int index = 0;
    // The calls have one line, as those within a library's function do.
    cuMemAlloc_v2(&workspace, 64), cuMemsetD32_v2(workspace, 0x7fffffff, 16), cuMemcpyDtoH_v2(&index, workspace + 8, 4);
    readSum(uploaded(1));
  }
  if (has("untyped")) {
    const CUdeviceptr values = kit::allocate(4 * SIZE);
    LAUNCH(SIZE, "constant", values, has("finite") ? 1 : NAN);
    valuesOf(values);
  }
}

// In a suite, each other argument is a test, whose name is its words with commas between.
void run() {
  if (!words.erase("suite")) return runWords();
  for (std::string test : std::exchange(words, {})) {
    setenv("PYTEST_CURRENT_TEST", (test + " (call)").c_str(), 1);
    std::istringstream names(test);
    words.clear();
    for (std::string word; std::getline(names, word, ',');) words.insert(word);
    runWords();
    CHECK(cuCtxSynchronize());
  }
}
