#include "kernel.h"

extern "C" __global__ void set(int* target, int value) { target[kit::threadNumber()] = value; }
KIT_EXPORT(set);

extern "C" __global__ void move(const int* source, int* target) {
  target[kit::threadNumber()] = source[kit::threadNumber()];
}
KIT_EXPORT(move);

extern "C" __global__ void set_through(int** target, int value) { (*target)[kit::threadNumber()] = value; }
KIT_EXPORT(set_through);

extern "C" __global__ void set_then_signal(int* target, volatile int* flag) {
  *target = 1;
  *flag = 1;
}
KIT_EXPORT(set_then_signal);

struct Padded {
  double wide;
  int narrow;
};

extern "C" __global__ void set_members(Padded* structs) {
  structs[kit::threadNumber()].wide = 1.5;
  *static_cast<volatile int*>(&structs[kit::threadNumber()].narrow) = 7;
}
KIT_EXPORT(set_members);

extern "C" __global__ void store_pointer(int** table, int* target) { *table = target; }
KIT_EXPORT(store_pointer);

extern "C" __global__ void set_through_two(int*** target, int value) { (**target)[kit::threadNumber()] = value; }
KIT_EXPORT(set_through_two);

extern "C" __global__ void set_last_of_each(int** targets, int last, int beyond) {
  targets[kit::threadNumber()][last + (threadIdx.x == blockDim.x - 1 ? beyond : 0)] = 7;
}
KIT_EXPORT(set_last_of_each);

extern "C" __global__ void idle(int) {}
KIT_EXPORT(idle);

extern "C" __global__ void fault_if_both_moved(int* one, int* other, uint64_t notOne, uint64_t notOther) {
  bool haveBothMoved = reinterpret_cast<uint64_t>(one) != ~notOne && reinterpret_cast<uint64_t>(other) != ~notOther;
  *static_cast<volatile int*>(haveBothMoved ? nullptr : one) = 1;
}
KIT_EXPORT(fault_if_both_moved);

struct Counted {
  int* target;
  unsigned count, padding;
};

extern "C" __global__ void set_first(Counted arguments) {
  for (unsigned i = 0; i < arguments.count; i++) arguments.target[i] = 7;
}
KIT_EXPORT(set_first);
