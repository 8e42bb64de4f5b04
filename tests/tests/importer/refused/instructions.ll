define i32 @f(i64 %n, ptr %p) {
  %array = alloca i32, i64 %n, align 16
  %first = load i32, ptr %array
  %lanes = load <4 x i1>, ptr %p
  call void asm sideeffect "nop", ""()
  %cycles = call i64 @llvm.readcyclecounter()
  %old = atomicrmw nand ptr %p, i32 1 seq_cst
  store ptr blockaddress(@f, %done), ptr %p
  indirectbr ptr %p, [label %done]

done:
  ret i32 %first
}
