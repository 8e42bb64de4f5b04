target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.Node = type { i8, ptr, [2 x i16] }
%struct.Wire = type <{ i8, i32 }>
%"no name" = type { float, double }
%struct.File = type opaque

@.str = private unnamed_addr constant [4 x i8] c"a\\\0A\00", align 1
@buffer = private unnamed_addr constant [3 x i8] c"ab\00", align 16
@nodes = dso_local global [2 x %struct.Node] [%struct.Node { i8 -1, ptr getelementptr (i8, ptr @nodes, i64 24), [2 x i16] [i16 1, i16 2] }, %struct.Node { i8 undef, ptr @.str, [2 x i16] zeroinitializer }], align 16
@wire = internal global %struct.Wire <{ i8 1, i32 258 }>, align 1, !dbg !0
@floats = constant %"no name" { float 0x7FF8000020000000, double -2.500000e-01 }
@inner = global ptr getelementptr inbounds ([2 x %struct.Node], ptr @nodes, i64 0, i64 1, i32 2, i64 1)
@before = global i64 sub (i64 ptrtoint (ptr @wire to i64), i64 1)
@port = global ptr inttoptr (i64 4096 to ptr)
@wide = global i128 -18446744073709551618
@"a$b" = global ptr @close
@input = external global %struct.File
@skewed = external global i32, align 1

declare i32 @close(i32)

!0 = !{}
