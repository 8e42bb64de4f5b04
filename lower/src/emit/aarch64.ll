define internal void @irc_switch_stacks(ptr %fiber, ptr %save, ptr %stack) alwaysinline #0 {
  call { ptr, ptr, ptr } asm sideeffect "
    adr x9, 1f
    stp x9, x29, [sp, #-16]!
    mov x9, sp
    str x9, [x1]
    mov sp, x2
    ldp x9, x29, [sp], #16
    br x9
  1:",
    "={x0},={x1},={x2},0,1,2,~{x3},~{x4},~{x5},~{x6},~{x7},~{x8},~{x9},~{x10},~{x11},~{x12},~{x13},~{x14},~{x15},~{x16},~{x17},~{x18},~{x19},~{x20},~{x21},~{x22},~{x23},~{x24},~{x25},~{x26},~{x27},~{x28},~{lr},~{v0},~{v1},~{v2},~{v3},~{v4},~{v5},~{v6},~{v7},~{v8},~{v9},~{v10},~{v11},~{v12},~{v13},~{v14},~{v15},~{v16},~{v17},~{v18},~{v19},~{v20},~{v21},~{v22},~{v23},~{v24},~{v25},~{v26},~{v27},~{v28},~{v29},~{v30},~{v31},~{cc},~{memory}"
    (ptr %fiber, ptr %save, ptr %stack) convergent
  ret void
}
