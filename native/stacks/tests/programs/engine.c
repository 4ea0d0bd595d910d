// Stands in for PyTorch's autograd engine: a thread with no Python frames that runs jobs while the
// caller waits.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

struct engine {
  sem_t submitted, done;
  unsigned (*job)(unsigned);
  unsigned argument, depth, result;
};

static __attribute__((noinline)) unsigned descend(struct engine *engine, unsigned depth) {
  return depth ? descend(engine, depth - 1) : engine->job(engine->argument);
}

static void *work(void *pointer) {
  struct engine *engine = pointer;
  for (;;) {
    while (sem_wait(&engine->submitted)) {}
    engine->result = descend(engine, engine->depth);
    sem_post(&engine->done);
  }
}

struct engine *engine_start(const char *name) {
  struct engine *engine = calloc(1, sizeof *engine);
  sem_init(&engine->submitted, 0, 0);
  sem_init(&engine->done, 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, work, engine);
  pthread_setname_np(thread, name);
  return engine;
}

// Has the engine's thread call job(argument) under `depth` more frames.
void engine_submit(struct engine *engine, unsigned (*job)(unsigned), unsigned argument, unsigned depth) {
  engine->job = job, engine->argument = argument, engine->depth = depth;
  sem_post(&engine->submitted);
}

unsigned engine_wait(struct engine *engine) {
  while (sem_wait(&engine->done)) {}
  return engine->result;
}

unsigned engine_run(struct engine *engine, unsigned (*job)(unsigned), unsigned argument, unsigned depth) {
  engine_submit(engine, job, argument, depth);
  return engine_wait(engine);
}
