/* The C interface of irc. It is generated from capi/src, and docs/guides/c.md explains it.
 *
 * Each handle that a function gives belongs to the caller, who frees it once with the matching `_free`. Freeing null does nothing.
 * No function keeps a pointer that it is given. Text is UTF-8, and ends in a zero.
 *
 * A function that can fail returns a status. If its `errors` is not null, it gets a list of diagnostics on failure, and null on
 * success. A compiler is for one thread at a time, and a function may be called from many at once.
 */

#ifndef IRC_H
#define IRC_H

#include <stddef.h>
#include <stdint.h>

// A flag of `irc_compiler_new`: keep the optimizer's remarks.
#define IRC_REMARKS 1

// A flag of `irc_compiler_new`: make machine code with Cranelift, which needs no LLVM.
#define IRC_CRANELIFT 2

// A flag of `irc_compiler_new`: run Cranelift's code until LLVM's has been made in the background.
#define IRC_TIERS 4

// How a call ended.
typedef enum {
  // It succeeded.
  IRC_STATUS_OK = 0,
  // The IR or the request has an error.
  IRC_STATUS_REFUSED = 1,
  // A pointer is null, a text is not UTF-8, or the call does not suit its handle.
  IRC_STATUS_MISUSE = 2,
  // The compiled code threw. The diagnostic's code is the name of the throw.
  IRC_STATUS_THREW = 3,
  // irc has a bug.
  IRC_STATUS_INTERNAL = 4,
} IrcStatus;

// How much a diagnostic matters.
typedef enum {
  // Something has failed.
  IRC_SEVERITY_ERROR = 0,
  // Something is probably a mistake.
  IRC_SEVERITY_WARNING = 1,
  // It says what the optimizer did, or why it did not.
  IRC_SEVERITY_REMARK = 2,
} IrcSeverity;

// A program, and all that has been compiled of it.
typedef struct IrcCompiler IrcCompiler;

// A list of diagnostics.
typedef struct IrcDiagnostics IrcDiagnostics;

// A function or a kernel whose machine code is in this process.
typedef struct IrcFunction IrcFunction;

// A function at given argument types. It names types as the IR's text does, so it suits any compiler.
typedef struct IrcRequest IrcRequest;

// One diagnostic. It and its texts belong to its list.
typedef struct {
  // How much it matters.
  IrcSeverity severity;
  // A stable name for its kind.
  const char *code;
  // One sentence.
  const char *message;
  // All of it for a person to read, with the source's line and the notes.
  const char *rendered;
  // Where it points. If that is not known, this is empty and the line is zero.
  const char *file;
  // It counts from one.
  uint32_t line;
  // It counts from one.
  uint32_t column;
} IrcDiagnostic;

// The sizes of a launch.
typedef struct {
  // The blocks along x, y and z.
  int64_t grid[3];
  // The threads of each block along x, y and z.
  int64_t block[3];
  // The bytes of `dynamic_shared`.
  int64_t shared;
} IrcSizes;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a compiler with an empty program. `flags` is zero, or a sum of flags.
IrcStatus irc_compiler_new(uint32_t flags, IrcCompiler **result, IrcDiagnostics **errors);

// Frees a compiler. The functions that it has given stay valid.
void irc_compiler_free(IrcCompiler *compiler);

// Adds the items of a text of the IR, in place of any that they stand for. Diagnostics call the text `name`.
IrcStatus irc_define(IrcCompiler *compiler, const char *name, const char *source, IrcDiagnostics **errors);

// Gives an `extern` its address, in all that is compiled from now on. Any other is looked up in the process.
IrcStatus irc_bind(IrcCompiler *compiler, const char *name, const void *address, IrcDiagnostics **errors);

// Compiles a function or a kernel, and loads it into this process.
IrcStatus irc_compile(IrcCompiler *compiler, const IrcRequest *request, IrcFunction **result, IrcDiagnostics **errors);

// The length of a list. Null is an empty one.
size_t irc_diagnostics_count(const IrcDiagnostics *list);

// A diagnostic of a list, or null if there are not so many.
const IrcDiagnostic *irc_diagnostics_get(const IrcDiagnostics *list, size_t index);

// Frees a list, and its diagnostics.
void irc_diagnostics_free(IrcDiagnostics *list);

// Runs a function on this thread. Each of `args` points to an argument, in C's layout, so for a `ptr` it points to the pointer.
// `result` points to room for the result, if there is one. The code runs unchecked, as C's does.
IrcStatus irc_call(const IrcFunction *function,
                   const void *const *args,
                   size_t count,
                   void *result,
                   IrcDiagnostics **errors);

// Runs a kernel, and waits for it. The arguments are as for `irc_call`. The `cpu` device can use the host's memory.
IrcStatus irc_launch(const IrcFunction *kernel,
                     const IrcSizes *sizes,
                     const void *const *args,
                     size_t count,
                     IrcDiagnostics **errors);

// Gives the warnings from compiling a function, and under `IRC_REMARKS` the remarks.
IrcStatus irc_function_diagnostics(const IrcFunction *function, IrcDiagnostics **result);

// Frees a function, which no thread may be running.
void irc_function_free(IrcFunction *function);

// Asks for the host function of this name, without its `@`, that takes no arguments.
IrcStatus irc_request_new(const char *name, IrcRequest **result);

// Frees a request.
void irc_request_free(IrcRequest *request);

// Adds an argument that each call will give, of a type such as `f32`, `ptr` or `Pair<i64>`.
IrcStatus irc_request_arg(IrcRequest *request, const char *type_text);

// Adds an argument whose value, an integer, is compiled in.
IrcStatus irc_request_int(IrcRequest *request, const char *type_text, int64_t value);

// Adds an argument whose value, a float, is compiled in.
IrcStatus irc_request_float(IrcRequest *request, const char *type_text, double value);

// Compiles under the table of this name.
IrcStatus irc_request_table(IrcRequest *request, const char *name);

// Chooses what runs kernels: `cpu`, which is the default, or `nvptx64`.
IrcStatus irc_request_device(IrcRequest *request, const char *device);

// Asks for a kernel in place of a host function.
IrcStatus irc_request_kernel(IrcRequest *request);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* IRC_H */
