; Launching on a device with memory of its own.

; A parameter's offset; its kind (0 a value, 1 an object, 2 an object to copy back, 3 the failure); the object's size.
%irc.param = type { i64, i64, i64 }

; An object on the host, and its copy on the device. The copy is null if an earlier parameter owns it.
%irc.staged = type { ptr, ptr }

@irc.patched = internal global i32 0

define internal void @irc.patch_once(ptr %patch) #0 {
  call i32 @pthread_once(ptr @irc.patched, ptr %patch)
  ret void
}

; Gives the device's copy of the object behind parameter %number, which is made unless an earlier one has the same.
define internal ptr @irc.stage(ptr %staged, ptr %pointers, i64 %number, ptr %object, i64 %size) #0 {
entry:
  %own = getelementptr %irc.staged, ptr %staged, i64 %number
  store ptr %object, ptr %own
  %own_pointer = getelementptr ptr, ptr %pointers, i64 %number
  %slot = load ptr, ptr %own_pointer
  br label %search
search:
  %other = phi i64 [ 0, %entry ], [ %next, %search ]
  %row = getelementptr %irc.staged, ptr %staged, i64 %other
  %other_object = load ptr, ptr %row
  %next = add i64 %other, 1
  %same = icmp eq ptr %other_object, %object
  br i1 %same, label %found, label %search
found:
  %is_new = icmp eq i64 %other, %number
  br i1 %is_new, label %allocate, label %share
share:
  %shared_field = getelementptr %irc.staged, ptr %row, i64 0, i32 1
  %shared = load ptr, ptr %shared_field
  store ptr %shared, ptr %slot
  ret ptr null
allocate:
  %copy_field = getelementptr %irc.staged, ptr %own, i64 0, i32 1
  %problem = call ptr @irc.allocate(ptr %copy_field, i64 %size)
  %allocated = icmp eq ptr %problem, null
  br i1 %allocated, label %fill, label %fail
fill:
  %copy = load ptr, ptr %copy_field
  store ptr %copy, ptr %slot
  %outcome = call ptr @irc_to_device(ptr %copy, ptr %object, i64 %size)
  ret ptr %outcome
fail:
  ret ptr %problem
}

; Copies objects in, runs the kernel, copies them back, and frees the copies whatever went wrong.
define internal ptr @irc.run(ptr %kernel, ptr %sizes, ptr %params, ptr %failure) #0 {
entry:
  %described = load %irc.kernel, ptr %kernel
  %symbol = extractvalue %irc.kernel %described, 1
  %rows = extractvalue %irc.kernel %described, 2
  %count = extractvalue %irc.kernel %described, 3
  %pointers = alloca ptr, i64 %count
  %staged = alloca %irc.staged, i64 %count
  %staged_bytes = mul i64 %count, 16
  call void @llvm.memset.p0.i64(ptr %staged, i8 0, i64 %staged_bytes, i1 false)
  br label %copy_in
copy_in:
  %in = phi i64 [ 0, %entry ], [ %next_in, %point ], [ %next_in, %stage ]
  %next_in = add i64 %in, 1
  %all_in = icmp eq i64 %in, %count
  br i1 %all_in, label %run, label %point
point:
  %in_row = getelementptr %irc.param, ptr %rows, i64 %in
  %in_param = load %irc.param, ptr %in_row
  %offset = extractvalue %irc.param %in_param, 0
  %in_kind = extractvalue %irc.param %in_param, 1
  %slot = getelementptr i8, ptr %params, i64 %offset
  %pointer = getelementptr ptr, ptr %pointers, i64 %in
  store ptr %slot, ptr %pointer
  %is_value = icmp eq i64 %in_kind, 0
  br i1 %is_value, label %copy_in, label %stage
stage:
  %given = load ptr, ptr %slot
  %is_failure = icmp eq i64 %in_kind, 3
  %object = select i1 %is_failure, ptr %failure, ptr %given
  %in_size = call i64 @irc.object_size(%irc.param %in_param)
  %in_problem = call ptr @irc.stage(ptr %staged, ptr %pointers, i64 %in, ptr %object, i64 %in_size)
  %is_staged = icmp eq ptr %in_problem, null
  br i1 %is_staged, label %copy_in, label %release
run:
  %run_problem = call ptr @irc_device_run(ptr %symbol, ptr %sizes, ptr %pointers)
  br label %copy_out
copy_out:
  %out = phi i64 [ 0, %run ], [ %next_out, %look ], [ %next_out, %fetch ]
  %problem = phi ptr [ %run_problem, %run ], [ null, %look ], [ %out_problem, %fetch ]
  %next_out = add i64 %out, 1
  %all_out = icmp eq i64 %out, %count
  %failed = icmp ne ptr %problem, null
  %stops = or i1 %all_out, %failed
  br i1 %stops, label %release, label %look
look:
  %out_row = getelementptr %irc.param, ptr %rows, i64 %out
  %out_param = load %irc.param, ptr %out_row
  %out_kind = extractvalue %irc.param %out_param, 1
  %comes_back = icmp uge i64 %out_kind, 2
  br i1 %comes_back, label %fetch, label %copy_out
fetch:
  %home_field = getelementptr %irc.staged, ptr %staged, i64 %out
  %home = load ptr, ptr %home_field
  %out_pointer = getelementptr ptr, ptr %pointers, i64 %out
  %out_slot = load ptr, ptr %out_pointer
  %remote = load ptr, ptr %out_slot
  %out_size = call i64 @irc.object_size(%irc.param %out_param)
  %out_problem = call ptr @irc_to_host(ptr %home, ptr %remote, i64 %out_size)
  br label %copy_out
release:
  %result = phi ptr [ %in_problem, %stage ], [ %problem, %copy_out ]
  call void @irc.release(ptr %staged, i64 %count)
  ret ptr %result
}

define internal i64 @irc.object_size(%irc.param %param) #0 {
  %kind = extractvalue %irc.param %param, 1
  %listed = extractvalue %irc.param %param, 2
  %is_failure = icmp eq i64 %kind, 3
  %size = select i1 %is_failure, i64 56, i64 %listed
  ret i64 %size
}

; A failure here follows from an earlier one, whose explanation is kept.
define internal void @irc.release(ptr %staged, i64 %count) #0 {
entry:
  %detail = alloca [1024 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %detail, ptr @irc_detail, i64 1024, i1 false)
  br label %check
check:
  %number = phi i64 [ 0, %entry ], [ %next, %look ], [ %next, %free ]
  %next = add i64 %number, 1
  %all = icmp eq i64 %number, %count
  br i1 %all, label %done, label %look
look:
  %field = getelementptr %irc.staged, ptr %staged, i64 %number, i32 1
  %copy = load ptr, ptr %field
  %is_none = icmp eq ptr %copy, null
  br i1 %is_none, label %check, label %free
free:
  call ptr @irc_device_free(ptr %copy)
  br label %check
done:
  call void @llvm.memcpy.p0.p0.i64(ptr @irc_detail, ptr %detail, i64 1024, i1 false)
  ret void
}
