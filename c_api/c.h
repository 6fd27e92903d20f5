// Spotter for C99, and for any program that cannot share Spotter's Protobuf and C++ runtime.
// A program that is built with this header runs with every later release.
//
// Failure. A function that can fail returns an error, or NULL if it succeeds. After an error the
// episode stands as it did before the call, unless it cannot be replayed. No C++ exception leaves
// a function.
//
// Ownership. The caller passes each error to spotter_error_free(), and each environment to
// spotter_close(). Every other pointer that a function gives is borrowed, for as long as its
// comment says. No function keeps a pointer to an argument.
//
// Threads. One thread at a time may use an environment. Different environments run in parallel.
// Errors and values never change, so any threads may read them. Calls block, and a thread must not
// be cancelled during one. In a forked child, calls on an inherited environment fail with CLOSED.
//
// NULL. A function that can fail gives the cause USAGE for a NULL that it cannot use. The other
// functions treat NULL as an empty object.

#ifndef SPOTTER_C_H_
#define SPOTTER_C_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this header is C.

typedef struct spotter_env spotter_env;
typedef struct spotter_error spotter_error;
typedef struct spotter_value spotter_value;

// Environments
//
// `options` is NULL, or an array of "name=value" strings that ends with NULL. An unknown name is
// an error. The two functions that make an environment take:
//
//   benchmark                    A URI, or the path of a source file.
//   action_space                 The name of one of the service's action spaces.
//   observation_space            The observation of each reset and step. "" means none.
//   reward_space                 The reward of each step. "" means none.
//   minimize, maximize           Makes a reward of one numeric observation. Give at most one.
//   device                       auto (the default), cpu or cuda.
//   start_timeout, call_timeout  In seconds. The defaults are 30 and 300.
//   memory_limit                 In bytes, for the service and its descendants. 0 means none.

// Starts the service of an environment such as "llvm-v0". Call spotter_reset() next. After an
// error, *env is NULL.
spotter_error* spotter_make(const char* id, const char* const* options, spotter_env** env);

// Like spotter_make(), for a service of your own. `command` is a program and its arguments, and
// ends with NULL. It never goes through a shell.
spotter_error* spotter_make_command(const char* const* command, const char* const* options,
                                    spotter_env** env);

// Starts an episode. The options benchmark, action_space, observation_space and reward_space
// change that choice for this episode and later ones. The option seed, a whole number from 0, goes
// to the service.
spotter_error* spotter_reset(spotter_env* env, const char* const* options);

// Each step function takes one action. `timeout` is in seconds, and 0 means the call_timeout.

// Takes an action of a discrete space. If the space does not start at 0, `index` is the action's
// own number.
spotter_error* spotter_step(spotter_env* env, int64_t index, double timeout);

// Takes an action by its name or, in a text space, takes the text, which must be UTF-8.
spotter_error* spotter_step_text(spotter_env* env, const char* text, double timeout);

// Takes an action of a box, or of a range of numbers. `numbers` holds every element, in row-major
// order. USAGE if the count is wrong, or if the space's element type cannot hold a number.
spotter_error* spotter_step_numbers(spotter_env* env, const double* numbers, size_t count,
                                    double timeout);

// Computes any of the service's observations. *value lasts until the next spotter_observe() or
// spotter_close() on `env`. After an error, *value is NULL.
spotter_error* spotter_observe(spotter_env* env, const char* name, const spotter_value** value);

// Stops the service and frees `env`, even if it returns an error. `env` may be NULL.
spotter_error* spotter_close(spotter_env* env);

// The results of the latest reset or step that succeeded. The observation and an entry of the info
// are NULL if there is none, and last until the next reset, step or spotter_close() on `env`.
const spotter_value* spotter_observation(const spotter_env* env);
const spotter_value* spotter_info(const spotter_env* env, const char* key);
double spotter_reward(const spotter_env* env);
// The episode has reached an end of its own.
bool spotter_terminated(const spotter_env* env);
// The service has cut the episode short, as at a limit on its steps.
bool spotter_truncated(const spotter_env* env);

// How many actions the action space has now. 0 unless the space is discrete and starts at 0.
int64_t spotter_action_count(const spotter_env* env);
// NULL if no action with that index has a name. The name lasts until the next reset, step or
// spotter_close() on `env`.
const char* spotter_action_name(const spotter_env* env, int64_t index);

// Values
//
// What these functions return lasts as long as `value` does.

// The text, JSON or bytes of a value, followed by a zero byte. NULL for another kind of value.
// Unless `size` is NULL, *size gets the number of bytes, without that zero.
const char* spotter_value_text(const spotter_value* value, size_t* size);

// Copies at most `capacity` elements of a number or a numeric array, in row-major order, and
// returns how many the value has. `numbers` may be NULL, to ask only for that count. Another kind
// of value has 0. The second function is exact beyond 2^53, and gives 0 for floating-point values.
size_t spotter_value_doubles(const spotter_value* value, double* numbers, size_t capacity);
size_t spotter_value_integers(const spotter_value* value, int64_t* numbers, size_t capacity);

// Copies an array's dimensions in the same way, and returns how many the service has declared.
size_t spotter_value_shape(const spotter_value* value, int64_t* dimensions, size_t capacity);

// An item of a list or of an array of texts, and an entry of a dictionary. NULL if there is none.
const spotter_value* spotter_value_item(const spotter_value* value, size_t index);
const spotter_value* spotter_value_entry(const spotter_value* value, const char* key);

// Errors
//
// Each text lasts until spotter_error_free(). It is never NULL, and is "" if it does not apply.

// The whole error for a person, in several lines that end with a newline. It is safe to print.
const char* spotter_error_message(const spotter_error* error);
// A name to branch on, such as "CRASHED", "TIMED_OUT" or "USAGE". Releases may add causes.
const char* spotter_error_cause(const spotter_error* error);
// "PLACE", "SPAWN", "START", "CALL", "STOP" or "NO_PHASE".
const char* spotter_error_phase(const spotter_error* error);
// One line on what happened, and what to do about it.
const char* spotter_error_summary(const spotter_error* error);
const char* spotter_error_hint(const spotter_error* error);
// The service's stack, with the innermost frame first, and the end of its standard error. Both may
// hold control characters.
const char* spotter_error_stack(const spotter_error* error);
const char* spotter_error_stderr_tail(const spotter_error* error);
// The signal that ended the service, as a name such as "SIGSEGV".
const char* spotter_error_signal(const spotter_error* error);
// The service's exit code, or -1 if it did not exit.
int spotter_error_exit_code(const spotter_error* error);
// The directory of the crash report, for `spotter explain` and `spotter replay`.
const char* spotter_error_report(const spotter_error* error);
// Whether the same call could succeed on another try.
bool spotter_error_retryable(const spotter_error* error);

// `error` may be NULL.
void spotter_error_free(spotter_error* error);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // SPOTTER_C_H_
