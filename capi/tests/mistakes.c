// Each mistake gives a status and a diagnostic, and the handles go on working.
#include <irc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static IrcDiagnostics *errors;

static int says(const char *words, unsigned line) {
  int found = 0;
  for (size_t i = 0; i < irc_diagnostics_count(errors); i++) {
    const IrcDiagnostic *one = irc_diagnostics_get(errors, i);
    found |= strstr(one->rendered, words) != NULL && one->line == line;
  }
  EXPECT(irc_diagnostics_get(errors, irc_diagnostics_count(errors)) == NULL);
  irc_diagnostics_free(errors);
  return found;
}

typedef struct { int64_t low, high; } Pair;

static int64_t offset(int64_t x) { return x + 100; }

static const char SOURCE[] = "struct Pair<T> { low: T, high: T }  extern fn @offset(i64) -> i64\n"
                             "fn @half(%x: i64) -> i64 { entry: %y: i64 = lshr %x, 1  ret %y }\n"
                             "fn @ratio(%p: Pair<i64>, %k: i64) -> i64 { entry: %a: i64 = get %p, high  %b: i64 = get %p, low\n"
                             "  %q: i64 = sdiv %a, %b\n"
                             "  %h: i64 = call @half(%k)  %s: i64 = add %q, %h  %r: i64 = call @offset(%s)  ret %r }\n";

int main(void) {
  IrcCompiler *compiler;
  IrcRequest *request;
  IrcFunction *ratio;
  EXPECT(irc_compiler_new(1 << 20, &compiler, &errors) == IRC_STATUS_MISUSE && says("flag", 0) && compiler == NULL);
  EXPECT(irc_compiler_new(0, NULL, NULL) == IRC_STATUS_MISUSE);
  EXPECT(irc_compiler_new(IRC_REMARKS | IRC_CRANELIFT, &compiler, &errors) == IRC_STATUS_OK && errors == NULL);
  EXPECT(irc_define(NULL, "a.ir", "", &errors) == IRC_STATUS_MISUSE && says("`compiler` is null", 0));
  EXPECT(irc_define(compiler, "a.ir", "\xff", &errors) == IRC_STATUS_MISUSE && says("UTF-8", 0));
  EXPECT(irc_define(compiler, "a.ir", "\nfn @f( {", &errors) == IRC_STATUS_REFUSED && says("a.ir:2", 2));
  EXPECT(irc_define(compiler, "a.ir", SOURCE, &errors) == IRC_STATUS_OK);
  EXPECT(irc_bind(compiler, "offset", offset, &errors) == IRC_STATUS_OK);

  EXPECT(irc_request_new("ratio", &request) == IRC_STATUS_OK);
  EXPECT(irc_request_arg(request, NULL) == IRC_STATUS_MISUSE && irc_request_device(request, "abacus") == IRC_STATUS_MISUSE);
  EXPECT(irc_request_arg(request, "Pair<i64>") == IRC_STATUS_OK);
  EXPECT(irc_compile(compiler, request, &ratio, &errors) == IRC_STATUS_REFUSED && says("no method", 0) && ratio == NULL);
  EXPECT(irc_request_int(request, "i64", 8) == IRC_STATUS_OK);
  EXPECT(irc_compile(compiler, request, &ratio, &errors) == IRC_STATUS_OK);
  irc_request_free(request);
  irc_compiler_free(compiler);

  Pair pair = {3, 60};
  const void *args[] = {&pair};
  int64_t result;
  EXPECT(irc_function_diagnostics(ratio, &errors) == IRC_STATUS_OK && says("@half", 5));
  EXPECT(irc_call(ratio, args, 2, &result, &errors) == IRC_STATUS_MISUSE && says("takes 1", 0));
  EXPECT(irc_call(ratio, NULL, 1, &result, NULL) == IRC_STATUS_MISUSE && irc_call(ratio, args, 1, NULL, NULL) == IRC_STATUS_MISUSE);
  EXPECT(irc_launch(ratio, &(IrcSizes){0}, args, 1, NULL) == IRC_STATUS_MISUSE);
  EXPECT(irc_call(ratio, args, 1, &result, &errors) == IRC_STATUS_OK && result == 124);
  pair.low = 0;
  EXPECT(irc_call(ratio, args, 1, &result, &errors) == IRC_STATUS_THREW);
  EXPECT(strcmp(irc_diagnostics_get(errors, 0)->code, "DivideError") == 0 && says("DivideError", 4));
  irc_function_free(ratio);
  irc_function_free(NULL);
  puts("done");
}
