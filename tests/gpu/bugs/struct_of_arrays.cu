// Of three cudaMalloc arrays in a by-value struct, the doubles were sized as floats.
#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
  if (cudaError_t error = (call)) printf("%s: %d\n", #call, error), exit(1)

struct Particles {
  int count;
  float* mass;
  char species;
  double* energy;
  float* speed;
};

__global__ void kinetic_energy(Particles particles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= particles.count) return;
  particles.energy[i] = 0.5 * particles.mass[i] * particles.speed[i] * particles.speed[i];
}

int main() {
  const int count = 300;
  float ones[count];
  for (float& one : ones) one = 1;
  Particles particles = {count};
  CHECK(cudaMalloc(&particles.mass, sizeof ones));
  CHECK(cudaMalloc(&particles.speed, sizeof ones));
  CHECK(cudaMalloc(&particles.energy, (count + 2) * sizeof(float)));  // with two ghost cells
  CHECK(cudaMemcpy(particles.mass, ones, sizeof ones, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(particles.speed, ones, sizeof ones, cudaMemcpyHostToDevice));
  kinetic_energy<<<3, 128>>>(particles);  // guilty
  double first;
  CHECK(cudaMemcpy(&first, particles.energy, sizeof first, cudaMemcpyDeviceToHost));
  printf("%g\n", first);
}
