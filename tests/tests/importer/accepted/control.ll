define i32 @classify(i32 %0, ptr %p, ptr %q) #0 {
  switch i32 %0, label %late [
    i32 -1, label %join
    i32 7, label %join
  ]

early:
  %sum = add nsw i32 %quotient, 1
    #dbg_value(i32 %sum, !1, !DIExpression(), !2)
  br label %join, !llvm.loop !3

late:
  %quotient = sdiv exact i32 %0, 4
  %below = icmp ult ptr %p, %q
  br i1 %below, label %early, label %stop

stop:
  call void @llvm.trap()
  unreachable

join:
  %result = phi i32 [ undef, %1 ], [ undef, %1 ], [ %sum, %early ]
  ret i32 %result
}

; The zeros of 0 are counted, and the count is then not selected.
define i32 @ffs(i32 %x) {
  %zeros = call i32 @llvm.cttz.i32(i32 %x, i1 true)
  %position = add i32 %zeros, 1
  %none = icmp eq i32 %x, 0
  %result = select i1 %none, i32 0, i32 %position
  ret i32 %result
}

declare void @llvm.trap()
declare i32 @llvm.cttz.i32(i32, i1 immarg)

attributes #0 = { noinline nounwind optnone uwtable "frame-pointer"="all" }
