%struct.Grid = type { i32, [4 x [4 x i16]] }

define i32 @cell(ptr noalias noundef %grid, i32 %row) {
  %copy = alloca %struct.Grid, align 16
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %copy, ptr align 4 %grid, i64 36, i1 false)
  %first = getelementptr inbounds nuw %struct.Grid, ptr %copy, i32 0, i32 0
  %cell = getelementptr inbounds %struct.Grid, ptr %copy, i32 0, i32 1, i32 %row, i64 0
  store volatile i16 1, ptr %first, align 4
  %two = load i32, ptr %cell, align 2
  %old = atomicrmw sub ptr %grid, i32 %two acq_rel, align 4
  ret i32 %old
}

define void @bit_fields(ptr %p) {
  %three = load i24, ptr %p, align 1
  %signed = ashr i24 %three, 4
  %wide = zext i24 %signed to i72
  %placed = shl nuw i72 %wide, 48
  store i72 %placed, ptr %p, align 1
  ret void
}
