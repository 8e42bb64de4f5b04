; AMD's GPUs. Sizes come from the HSA dispatch packet, and printing goes through ROCm's `ockl.bc`.

declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()

define internal i32 @irc.block_dim(i64 %axis) alwaysinline #0 {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 4
  %field = getelementptr i16, ptr addrspace(4) %sizes, i64 %axis
  %narrow = load i16, ptr addrspace(4) %field
  %size = zext i16 %narrow to i32
  ret i32 %size
}

; The packet counts the grid in threads.
define internal i32 @irc.grid_dim(i64 %axis) alwaysinline #0 {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %sizes = getelementptr i8, ptr addrspace(4) %packet, i64 12
  %field = getelementptr i32, ptr addrspace(4) %sizes, i64 %axis
  %threads = load i32, ptr addrspace(4) %field
  %block = call i32 @irc.block_dim(i64 %axis)
  %blocks = udiv i32 %threads, %block
  ret i32 %blocks
}

declare i64 @__ockl_printf_begin(i64) convergent

declare i64 @__ockl_printf_append_args(i64, i32, i64, i64, i64, i64, i64, i64, i64, i32) convergent

declare i64 @__ockl_printf_append_string_n(i64, ptr, i64, i32) convergent

define internal i64 @irc.print_integer(i64 %message, i64 %value, i32 %is_last) convergent #0 {
  %longer = call i64 @__ockl_printf_append_args(i64 %message, i32 1, i64 %value,
    i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i32 %is_last)
  ret i64 %longer
}

define internal i64 @irc.print_float(i64 %message, double %value, i32 %is_last) convergent #0 {
  %bits = bitcast double %value to i64
  %longer = call i64 @irc.print_integer(i64 %message, i64 %bits, i32 %is_last)
  ret i64 %longer
}

define internal i64 @irc.print_text(i64 %message, ptr %text, i32 %is_last) convergent #0 {
entry:
  br label %measure
measure:
  %position = phi i64 [ 0, %entry ], [ %length, %measure ]
  %address = getelementptr i8, ptr %text, i64 %position
  %byte = load i8, ptr %address
  %length = add i64 %position, 1
  %more = icmp ne i8 %byte, 0
  br i1 %more, label %measure, label %append
append:
  %longer = call i64 @__ockl_printf_append_string_n(i64 %message, ptr %text, i64 %length, i32 %is_last)
  ret i64 %longer
}

define internal void @irc.publish_writes() alwaysinline #0 {
  fence syncscope("agent") release
  ret void
}

define internal void @irc.record_ids(ptr %failure) alwaysinline #0 {
  %thread_x = call i32 @llvm.amdgcn.workitem.id.x()
  call void @irc.store_id(ptr %failure, i64 1, i32 %thread_x)
  %thread_y = call i32 @llvm.amdgcn.workitem.id.y()
  call void @irc.store_id(ptr %failure, i64 2, i32 %thread_y)
  %thread_z = call i32 @llvm.amdgcn.workitem.id.z()
  call void @irc.store_id(ptr %failure, i64 3, i32 %thread_z)
  %block_x = call i32 @llvm.amdgcn.workgroup.id.x()
  call void @irc.store_id(ptr %failure, i64 4, i32 %block_x)
  %block_y = call i32 @llvm.amdgcn.workgroup.id.y()
  call void @irc.store_id(ptr %failure, i64 5, i32 %block_y)
  %block_z = call i32 @llvm.amdgcn.workgroup.id.z()
  call void @irc.store_id(ptr %failure, i64 6, i32 %block_z)
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

declare i32 @llvm.amdgcn.workitem.id.y()

declare i32 @llvm.amdgcn.workitem.id.z()

declare i32 @llvm.amdgcn.workgroup.id.x()

declare i32 @llvm.amdgcn.workgroup.id.y()

declare i32 @llvm.amdgcn.workgroup.id.z()
