; A throw that ends the process.

define internal void @irc.throw(ptr %name) cold noinline noreturn #0 {
  call i32 @fflush(ptr null)
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr $"uncaught throw: %s\n", ptr %name)
  call void @exit(i32 3)
  unreachable
}

define internal void @irc.throw_with_detail(ptr %name) cold noinline noreturn #0 {
  call i32 @fflush(ptr null)
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr $"uncaught throw: %s\n  = %s\n", ptr %name, ptr @irc_detail)
  call void @exit(i32 3)
  unreachable
}
