// Usage: cases SERVICE CASE
// Runs one test of the C API on the service in service.cc, and prints "ok" if it passes.

#define _POSIX_C_SOURCE 200809L

#include <assert.h>
#include <math.h>
#include <spotter/c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIST(...) ((const char*[]){__VA_ARGS__, NULL})
#define EQUAL(left, right) (strcmp(left, right) == 0)
#define SUCCEEDS(call) assert(Gives(call, "", ""))
#define FAILS(call, cause, words) assert(Gives(call, cause, words))

static const char* service;

// Frees the error, and says whether it had that cause, and those words in its message.
static bool Gives(spotter_error* error, const char* cause, const char* words) {
  const char* message = spotter_error_message(error);
  const bool matches = EQUAL(spotter_error_cause(error), cause) && strstr(message, words);
  if (!matches) fputs(message, stderr);
  spotter_error_free(error);
  return matches;
}

static int64_t Integer(const spotter_value* value) {
  int64_t number = 0;
  assert(spotter_value_integers(value, &number, 1) == 1);
  return number;
}

static const spotter_value* Observe(spotter_env* env, const char* name) {
  const spotter_value* value = NULL;
  SUCCEEDS(spotter_observe(env, name, &value));
  return value;
}

static void Episode(spotter_env* env) {
  assert(spotter_action_count(env) == 6);
  assert(EQUAL(spotter_action_name(env, 1), "end"));
  assert(!spotter_action_name(env, -1) && !spotter_action_name(env, 6));
  assert(Integer(spotter_observation(env)) == 0);

  SUCCEEDS(spotter_step(env, 0, 0));
  assert(Integer(spotter_observation(env)) == 1 && spotter_reward(env) == 0.5);
  assert(!spotter_terminated(env) && !spotter_truncated(env));
  SUCCEEDS(spotter_step_text(env, "end", 0));
  assert(spotter_terminated(env) && !spotter_truncated(env));

  SUCCEEDS(spotter_reset(env, LIST("observation_space=", "reward_space=")));
  assert(!spotter_observation(env) && spotter_reward(env) == 0 && !spotter_terminated(env));
  SUCCEEDS(spotter_step_text(env, "cut", 0));
  assert(!spotter_terminated(env) && spotter_truncated(env));
}

static void Reward(spotter_env* env) {
  spotter_env* other = NULL;
  SUCCEEDS(spotter_make_command(LIST(service), LIST("device=cpu", "minimize=count"), &other));
  SUCCEEDS(spotter_reset(other, NULL));
  SUCCEEDS(spotter_step(other, 0, 0));
  assert(spotter_reward(other) == -1 && spotter_reward(env) == 0);
  SUCCEEDS(spotter_close(other));
}

static void Seed(spotter_env* env) {
  SUCCEEDS(spotter_reset(env, LIST("seed=5000000000")));
  assert(Integer(spotter_info(env, "seed")) == 5000000000);
  FAILS(spotter_step_text(env, "crash", 0), "CRASHED", "SIGSEGV");
  assert(Integer(Observe(env, "seed")) == 5000000000);
  FAILS(spotter_reset(env, LIST("seed=-1")), "USAGE", "seed takes a whole number");
}

static void Actions(spotter_env* env) {
  FAILS(spotter_step_numbers(env, (double[]){0}, 1, 0), "USAGE", "spotter_step()");

  SUCCEEDS(spotter_reset(env, LIST("action_space=box")));
  assert(spotter_action_count(env) == 0);
  FAILS(spotter_step_numbers(env, (double[]){1, 2}, 2, 0), "USAGE", "its space has 4");
  FAILS(spotter_step_numbers(env, (double[]){1, 2, 3, 0.5}, 4, 0), "USAGE", "cannot hold 0.5");
  FAILS(spotter_step_numbers(env, (double[]){1, 2, 3, NAN}, 4, 0), "USAGE", "cannot hold");
  SUCCEEDS(spotter_step_numbers(env, (double[]){1, -2, 3, 4}, 4, 0));
  const spotter_value* box = Observe(env, "action");
  double numbers[3] = {0, 0, 99};
  assert(spotter_value_doubles(box, NULL, 0) == 4 && spotter_value_doubles(box, numbers, 2) == 4);
  assert(numbers[0] == 1 && numbers[1] == -2 && numbers[2] == 99);
  int64_t shape[2] = {0};
  assert(spotter_value_shape(box, shape, 2) == 2 && shape[0] == 2 && shape[1] == 2);

  SUCCEEDS(spotter_reset(env, LIST("action_space=real")));
  FAILS(spotter_step_numbers(env, (double[]){1e300}, 1, 0), "USAGE", "cannot hold");
  SUCCEEDS(spotter_step_numbers(env, (double[]){0.25}, 1, 0));
  assert(spotter_value_doubles(Observe(env, "action"), numbers, 1) == 1 && numbers[0] == 0.25);

  SUCCEEDS(spotter_reset(env, LIST("action_space=signed")));
  SUCCEEDS(spotter_step(env, -1, 0));
  assert(Integer(Observe(env, "action")) == -1);

  // The first step in this space replaces the space.
  SUCCEEDS(spotter_reset(env, LIST("action_space=flags")));
  assert(spotter_action_count(env) == 1 && EQUAL(spotter_action_name(env, 0), "-only"));
  SUCCEEDS(spotter_step(env, 0, 0));
  assert(spotter_action_count(env) == 2 && EQUAL(spotter_action_name(env, 1), "b"));

  SUCCEEDS(spotter_reset(env, LIST("action_space=text")));
  FAILS(spotter_step_text(env, "\xff", 0), "USAGE", "UTF-8");
  SUCCEEDS(spotter_step_text(env, "any text", 0));
  assert(EQUAL(spotter_value_text(Observe(env, "action"), NULL), "any text"));
}

static void Values(spotter_env* env) {
  assert(!spotter_info(env, "nested"));
  SUCCEEDS(spotter_step(env, 0, 0));
  const spotter_value* nested = spotter_info(env, "nested");
  size_t size = 1;
  assert(!spotter_value_text(nested, &size) && size == 0);
  assert(!spotter_value_entry(nested, "absent") && !spotter_value_item(nested, 0));

  const spotter_value* half = spotter_value_entry(nested, "half");
  double number = 0;
  assert(spotter_value_doubles(half, &number, 1) == 1 && number == 0.5);
  assert(spotter_value_integers(half, NULL, 0) == 0 && spotter_value_shape(half, NULL, 0) == 0);

  const spotter_value* bytes = spotter_value_entry(nested, "bytes");
  assert(memcmp(spotter_value_text(bytes, &size), "\xff\0\1", 4) == 0 && size == 3);
  assert(spotter_value_doubles(bytes, &number, 1) == 3 && number == 255);

  const spotter_value* words = spotter_value_entry(nested, "words");
  assert(EQUAL(spotter_value_text(spotter_value_item(words, 1), NULL), "second"));
  assert(!spotter_value_item(words, 2));
  assert(Integer(spotter_value_item(spotter_value_entry(nested, "list"), 0)) == INT64_MAX);
  assert(EQUAL(spotter_value_text(spotter_value_entry(nested, "json"), NULL), "{}"));
}

static void Crash(spotter_env* env) {
  SUCCEEDS(spotter_step_text(env, "add", 0));
  spotter_error* error = spotter_step_text(env, "crash", 0);
  assert(EQUAL(spotter_error_phase(error), "CALL"));
  assert(EQUAL(spotter_error_signal(error), "SIGSEGV") && spotter_error_exit_code(error) == -1);
  assert(strstr(spotter_error_summary(error), "SIGSEGV") && *spotter_error_hint(error));
  assert(strstr(spotter_error_stack(error), "TestSession::Apply"));
  assert(strstr(spotter_error_stderr_tail(error), "taking action 3"));
  assert(access(spotter_error_report(error), R_OK) == 0);
  FAILS(error, "CRASHED", "SIGSEGV");

  error = spotter_step_text(env, "exit", 0);
  assert(spotter_error_exit_code(error) == 7 && EQUAL(spotter_error_signal(error), ""));
  FAILS(error, "EXITED", "7");

  assert(Integer(spotter_observation(env)) == 1);
  SUCCEEDS(spotter_step_text(env, "add", 0));
  assert(Integer(spotter_observation(env)) == 2);
}

// The environment's own call_timeout is longer than pytest waits for this program.
static void Timeout(spotter_env* env) {
  FAILS(spotter_step_text(env, "hang", 0.25), "TIMED_OUT", "");
  SUCCEEDS(spotter_step(env, 0, INFINITY));
  assert(Integer(spotter_observation(env)) == 1);
  FAILS(spotter_step(env, 0, -1), "USAGE", "timeout");
  FAILS(spotter_step(env, 0, NAN), "USAGE", "timeout");
}

static void Misuse(spotter_env* env) {
  spotter_env* other = env;
  FAILS(spotter_make("absent-v0", NULL, &other), "USAGE", "llvm-v0");
  assert(!other);
  FAILS(spotter_make("", NULL, &other), "USAGE", "empty");
  FAILS(spotter_make(NULL, NULL, &other), "USAGE", "`id` is NULL");
  FAILS(spotter_make("llvm-v0", NULL, NULL), "USAGE", "`env` is NULL");
  FAILS(spotter_make("llvm-v0", LIST("devise=cpu"), &other), "USAGE", "device");
  FAILS(spotter_make("llvm-v0", LIST("device"), &other), "USAGE", "name=value");
  FAILS(spotter_make("llvm-v0", LIST("device=gpu"), &other), "USAGE", "auto, cpu or cuda");
  FAILS(spotter_make("llvm-v0", LIST("call_timeout=soon"), &other), "USAGE", "seconds");
  FAILS(spotter_make("llvm-v0", LIST("minimize=a", "maximize=b"), &other), "USAGE", "not both");
  FAILS(spotter_make("llvm-v0", LIST("benchmark=absent.c"), &other), "USAGE", "absent.c");
  FAILS(spotter_make_command((const char*[]){NULL}, NULL, &other), "USAGE", "command[0]");
  spotter_error* error = spotter_make_command(LIST("./absent"), NULL, &other);
  assert(EQUAL(spotter_error_phase(error), "SPAWN") && !spotter_error_retryable(error));
  FAILS(error, "PROGRAM_NOT_FOUND", "absent");

  const spotter_value* value = spotter_observation(env);
  FAILS(spotter_observe(env, "absent", &value), "USAGE", "count");
  assert(!value);
  FAILS(spotter_reset(env, LIST("device=cpu")), "USAGE", "benchmark");
  FAILS(spotter_step(env, 6, 0), "USAGE", "from 0 to 5");
  FAILS(spotter_step_text(env, NULL, 0), "USAGE", "`text` is NULL");
  FAILS(spotter_step(NULL, 0, 0), "USAGE", "`env` is NULL");
  assert(!spotter_observation(NULL) && !spotter_terminated(NULL) && !spotter_action_count(NULL));
  assert(!spotter_value_text(NULL, NULL) && !spotter_value_entry(NULL, "key"));
  SUCCEEDS(spotter_close(NULL));
  SUCCEEDS(spotter_step(env, 0, 0));
}

static void Fork(spotter_env* env) {
  const pid_t child = fork();
  if (child == 0) {
    FAILS(spotter_step(env, 0, 0), "CLOSED", "fork");
    spotter_error_free(spotter_close(env));
    _exit(0);
  }
  int status = -1;
  assert(waitpid(child, &status, 0) == child && status == 0);
  SUCCEEDS(spotter_step(env, 0, 0));
}

// The library's own C++ runtime throws and catches std::bad_alloc, as it copies the text.
static void NoMemory(spotter_env* env) {
  const size_t size = 64 << 20;
  char* text = calloc(size + 1, 1);
  memset(text, 'x', size);
  struct rlimit usual;
  assert(getrlimit(RLIMIT_AS, &usual) == 0);
  assert(setrlimit(RLIMIT_AS, &(struct rlimit){size, usual.rlim_max}) == 0);
  spotter_error* error = spotter_step_text(env, text, 0);
  assert(setrlimit(RLIMIT_AS, &usual) == 0);
  free(text);
  FAILS(error, "SYSTEM", "out of memory");
  SUCCEEDS(spotter_step(env, 0, 0));
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(spotter_env*);
  } cases[] = {{"episode", Episode},   {"reward", Reward}, {"seed", Seed},
               {"actions", Actions},   {"values", Values}, {"crash", Crash},
               {"timeout", Timeout},   {"misuse", Misuse}, {"fork", Fork},
               {"no_memory", NoMemory}};
  assert(argc == 3);
  service = argv[1];
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    if (!EQUAL(cases[i].name, argv[2])) continue;
    spotter_env* env = NULL;
    SUCCEEDS(
        spotter_make_command(LIST(service), LIST("device=cpu", "observation_space=count"), &env));
    SUCCEEDS(spotter_reset(env, NULL));
    cases[i].run(env);
    SUCCEEDS(spotter_close(env));
    puts("ok");
  }
  return 0;
}
