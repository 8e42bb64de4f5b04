; NVIDIA's GPUs.

declare i32 @vprintf(ptr, ptr)

declare void @llvm.nvvm.membar.gl()

define internal void @irc.publish_writes() alwaysinline #0 {
  call void @llvm.nvvm.membar.gl()
  ret void
}

define internal void @irc.record_ids(ptr %failure) alwaysinline #0 {
  %thread_x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  call void @irc.store_id(ptr %failure, i64 1, i32 %thread_x)
  %thread_y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  call void @irc.store_id(ptr %failure, i64 2, i32 %thread_y)
  %thread_z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  call void @irc.store_id(ptr %failure, i64 3, i32 %thread_z)
  %block_x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  call void @irc.store_id(ptr %failure, i64 4, i32 %block_x)
  %block_y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  call void @irc.store_id(ptr %failure, i64 5, i32 %block_y)
  %block_z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  call void @irc.store_id(ptr %failure, i64 6, i32 %block_z)
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()

declare i32 @llvm.nvvm.read.ptx.sreg.tid.z()

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()

declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
