// Preloaded, it makes certain what a busy machine does now and then: a thread loses the CPU while the process exits.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread int is_late;

// A Ruby Thread volunteers with Process.ppid.
pid_t getppid(void) {
  is_late = 1;
  return syscall(SYS_getppid);
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  static int (*unlock)(pthread_mutex_t*);
  if (!unlock) unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
  int result = unlock(mutex);
  if (is_late) usleep(40000);
  return result;
}

static void* crash(void* null) { return *(void* volatile*)null; }

__attribute__((destructor)) static void linger(void) {
  const char* where = getenv("CRASH_IN");
  pthread_t foreign;
  if (where && !strcmp(where, "exiting")) crash(NULL);
  if (where && !strcmp(where, "foreign")) pthread_create(&foreign, NULL, crash, NULL);
  usleep(200000);
}
