define internal void @irc_switch_stacks(ptr %fiber, ptr %save, ptr %stack) alwaysinline #0 {
  call { ptr, ptr, ptr } asm sideeffect "
    subq $$128, %rsp
    pushq %rbp
    leaq 1f(%rip), %rax
    pushq %rax
    movq %rsp, (%rsi)
    movq %rdx, %rsp
    popq %rax
    jmpq *%rax
  1:
    popq %rbp
    addq $$128, %rsp",
    "={di},={si},={dx},0,1,2,~{rax},~{rbx},~{rcx},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15},~{r16},~{r17},~{r18},~{r19},~{r20},~{r21},~{r22},~{r23},~{r24},~{r25},~{r26},~{r27},~{r28},~{r29},~{r30},~{r31},~{xmm0},~{xmm1},~{xmm2},~{xmm3},~{xmm4},~{xmm5},~{xmm6},~{xmm7},~{xmm8},~{xmm9},~{xmm10},~{xmm11},~{xmm12},~{xmm13},~{xmm14},~{xmm15},~{xmm16},~{xmm17},~{xmm18},~{xmm19},~{xmm20},~{xmm21},~{xmm22},~{xmm23},~{xmm24},~{xmm25},~{xmm26},~{xmm27},~{xmm28},~{xmm29},~{xmm30},~{xmm31},~{k0},~{k1},~{k2},~{k3},~{k4},~{k5},~{k6},~{k7},~{flags},~{dirflag},~{fpsr},~{memory}"
    (ptr %fiber, ptr %save, ptr %stack) convergent
  ret void
}
