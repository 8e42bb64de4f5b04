#include <irc.h>
#include <stdio.h>
#include <stdlib.h>

static const char SOURCE[] =
    "fn @square<T: float>(%x: T) -> T { entry: %y: T = fmul %x, %x  ret %y }\n"
    "kernel fn @squares(%data: ptr) {\n"
    "entry:\n"
    "  %i: i64 = thread_id x\n"
    "  %p: ptr = offset %data, f32, %i\n"
    "  %x: f32 = load %p\n"
    "  %y: f32 = call @square(%x)\n"
    "  store %p, %y\n"
    "  ret\n"
    "}\n";

static IrcDiagnostics *errors;

static void check(IrcStatus status) {
  if (status == IRC_STATUS_OK) return;
  for (size_t i = 0; i < irc_diagnostics_count(errors); i++) fputs(irc_diagnostics_get(errors, i)->rendered, stderr);
  exit(1);
}

static IrcFunction *compile(IrcCompiler *compiler, const char *name, const char *type, int is_kernel) {
  IrcRequest *request;
  IrcFunction *function;
  check(irc_request_new(name, &request));
  check(irc_request_arg(request, type));
  if (is_kernel) check(irc_request_kernel(request));
  check(irc_compile(compiler, request, &function, &errors));
  irc_request_free(request);
  return function;
}

int main(void) {
  IrcCompiler *compiler;
  check(irc_compiler_new(0, &compiler, &errors));
  check(irc_define(compiler, "squares.ir", SOURCE, &errors));

  IrcFunction *square = compile(compiler, "square", "f64", 0);
  double x = 1.5, y;
  check(irc_call(square, (const void *[]){&x}, 1, &y, &errors));
  printf("%g\n", y);

  IrcFunction *squares = compile(compiler, "squares", "ptr", 1);
  float numbers[4] = {1, 2, 3, 4}, *data = numbers;
  check(irc_launch(squares, &(IrcSizes){{1, 1, 1}, {4, 1, 1}, 0}, (const void *[]){&data}, 1, &errors));
  printf("%g %g %g %g\n", numbers[0], numbers[1], numbers[2], numbers[3]);

  irc_function_free(square);
  irc_function_free(squares);
  irc_compiler_free(compiler);
}
