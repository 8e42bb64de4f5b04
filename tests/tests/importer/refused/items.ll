target triple = "aarch64-unknown-linux-gnu"
module asm "nop"

@counter = thread_local global i32 0, align 4
@fallback = weak global i32 0, align 4
@placed = global i32 0, section "boot", align 4
@other = alias i32, ptr @placed
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] zeroinitializer
@known = global i32 0
@low_half = global i32 ptrtoint (ptr @known to i32)
@sparse = global { [68719476736 x i8], i8 } { [68719476736 x i8] zeroinitializer, i8 1 }

declare i32 @_setjmp(ptr) #0
declare x86_fp80 @sqrtl(x86_fp80)
declare fastcc void @quick()
declare { i32, i32 } @two_registers()
declare void @flushing() "denormal-fp-math"="preserve-sign"

attributes #0 = { nounwind returns_twice }
