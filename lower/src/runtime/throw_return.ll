; A throw that returns to the embedder.

define internal void @irc.throw(ptr %name) cold noinline #0 {
  store ptr %name, ptr @irc_thrown, align 8
  ret void
}

define internal void @irc.throw_with_detail(ptr %name) #0 {
  call void @irc.throw(ptr %name)
  ret void
}

; The embedder needs the function whenever the module has the variable. That is a struct, since LLVM's JIT crashes on a
; second definition of a weak thread-local that starts as a plain null.
@irc_thrown = weak thread_local global { ptr } zeroinitializer, align 8
define weak ptr @irc_take_thrown() #0 {
  %name = load ptr, ptr @irc_thrown, align 8
  store ptr null, ptr @irc_thrown, align 8
  ret ptr %name
}
