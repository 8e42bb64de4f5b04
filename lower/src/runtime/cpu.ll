; The cpu device. Its memory is the host's, so objects are not copied. Each core takes blocks until none is left.

; A thread's record: as %irc.failure, then the sizes of the block and the grid, and the block's shared memory. A block's
; record is that of its first thread. Its site is -1 if its threads could get no stacks.
%irc.thread = type { i64, [3 x i64], [3 x i64], [3 x i64], [3 x i64], ptr }

; The block's function, the sizes, the parameters, the failure, and the numbers of blocks: taken, in all, and at a time.
%irc.work = type { ptr, ptr, ptr, ptr, i64, i64, i64 }

define internal ptr @irc_device_alloc(ptr %result, i64 %bytes) #0 {
  %padded = add i64 %bytes, 255
  %size = and i64 %padded, -256
  %memory = call ptr @aligned_alloc(i64 256, i64 %size)
  store ptr %memory, ptr %result
  %failed = icmp eq ptr %memory, null
  br i1 %failed, label %fail, label %done
fail:
  %problem = call ptr @irc.out_of_memory(i64 %bytes)
  ret ptr %problem
done:
  ret ptr null
}

define internal ptr @irc_device_free(ptr %memory) #0 {
  call void @free(ptr %memory)
  ret ptr null
}

define internal ptr @irc_to_device(ptr %to, ptr %from, i64 %bytes) #0 {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  ret ptr null
}

define internal ptr @irc_to_host(ptr %to, ptr %from, i64 %bytes) #0 {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  ret ptr null
}

define internal i64 @irc.count_cores() #0 {
  %set = alloca i1024, align 8
  store i1024 1, ptr %set, align 8
  call i32 @sched_getaffinity(i32 0, i64 128, ptr %set)
  %bits = load i1024, ptr %set, align 8
  %wide = call i1024 @llvm.ctpop.i1024(i1024 %bits)
  %count = trunc i1024 %wide to i64
  ret i64 %count
}

define internal i64 @irc.product(ptr %sizes) #0 {
  %all = load [3 x i64], ptr %sizes
  %x = extractvalue [3 x i64] %all, 0
  %y = extractvalue [3 x i64] %all, 1
  %z = extractvalue [3 x i64] %all, 2
  %xy = mul i64 %x, %y
  %xyz = mul i64 %xy, %z
  ret i64 %xyz
}

define internal ptr @irc.run(ptr %kernel, ptr %sizes, ptr %params, ptr %failure) #0 {
entry:
  %work = alloca %irc.work
  %helpers = alloca [1024 x i64]
  %described = load %irc.kernel, ptr %kernel
  %code = extractvalue %irc.kernel %described, 1
  %spread_from = extractvalue %irc.kernel %described, 3
  %blocks = call i64 @irc.product(ptr %sizes)
  %block_sizes = getelementptr i64, ptr %sizes, i64 3
  %block_size = call i64 @irc.product(ptr %block_sizes)
  %least = udiv i64 %spread_from, %block_size
  %enough = icmp uge i64 %blocks, %least
  %several = icmp ugt i64 %blocks, 1
  %spreads = and i1 %enough, %several
  br i1 %spreads, label %count, label %plan
count:
  %cores = call i64 @irc.count_cores()
  %fewer = icmp ult i64 %blocks, %cores
  %useful = select i1 %fewer, i64 %blocks, i64 %cores
  br label %plan
plan:
  %workers = phi i64 [ 1, %entry ], [ %useful, %count ]
  %portions = mul i64 %workers, 16
  %even = udiv i64 %blocks, %portions
  %portion = add i64 %even, 1
  %w0 = insertvalue %irc.work zeroinitializer, ptr %code, 0
  %w1 = insertvalue %irc.work %w0, ptr %sizes, 1
  %w2 = insertvalue %irc.work %w1, ptr %params, 2
  %w3 = insertvalue %irc.work %w2, ptr %failure, 3
  %w5 = insertvalue %irc.work %w3, i64 %blocks, 5
  %w6 = insertvalue %irc.work %w5, i64 %portion, 6
  store %irc.work %w6, ptr %work
  br label %start
start:
  %started = phi i64 [ 0, %plan ], [ %working, %spawn ]
  %working = add i64 %started, 1
  %more = icmp ult i64 %working, %workers
  br i1 %more, label %spawn, label %join_in
spawn:
  ; If the system has no more threads, those that there are do all the work.
  %helper = getelementptr i64, ptr %helpers, i64 %started
  %status = call i32 @pthread_create(ptr %helper, ptr null, ptr @irc.take_blocks, ptr %work)
  %spawned = icmp eq i32 %status, 0
  br i1 %spawned, label %start, label %join_in
join_in:
  call ptr @irc.take_blocks(ptr %work)
  br label %wait
wait:
  %joined = phi i64 [ 0, %join_in ], [ %next, %join ]
  %all = icmp eq i64 %joined, %started
  br i1 %all, label %finished, label %join
join:
  %slot = getelementptr i64, ptr %helpers, i64 %joined
  %id = load i64, ptr %slot
  call i32 @pthread_join(i64 %id, ptr null)
  %next = add i64 %joined, 1
  br label %wait
finished:
  %site = load i64, ptr %failure
  %starved = icmp slt i64 %site, 0
  br i1 %starved, label %fail, label %done
fail:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr @irc_detail, i64 1024, ptr $"there is no memory for a block to run in")
  ret ptr $"OutOfMemory"
done:
  ret ptr null
}

define internal ptr @irc.take_blocks(ptr %work) noinline #0 {
entry:
  %block = alloca %irc.thread
  %code = load ptr, ptr %work
  %sizes_field = getelementptr %irc.work, ptr %work, i64 0, i32 1
  %sizes = load ptr, ptr %sizes_field
  %params_field = getelementptr %irc.work, ptr %work, i64 0, i32 2
  %params = load ptr, ptr %params_field
  %failure_field = getelementptr %irc.work, ptr %work, i64 0, i32 3
  %failure = load ptr, ptr %failure_field
  %taken = getelementptr %irc.work, ptr %work, i64 0, i32 4
  %blocks_field = getelementptr %irc.work, ptr %work, i64 0, i32 5
  %blocks = load i64, ptr %blocks_field
  %portion_field = getelementptr %irc.work, ptr %work, i64 0, i32 6
  %portion = load i64, ptr %portion_field
  %grid = load [3 x i64], ptr %sizes
  %grid_x = extractvalue [3 x i64] %grid, 0
  %grid_y = extractvalue [3 x i64] %grid, 1
  %block_sizes = getelementptr i64, ptr %sizes, i64 3
  %block_size = load [3 x i64], ptr %block_sizes
  %added_field = getelementptr i64, ptr %sizes, i64 6
  %added = load i64, ptr %added_field
  %fixed = load i64, ptr @irc.shared_bytes
  %align = load i64, ptr @irc.shared_align
  %wanted = add i64 %fixed, %added
  %mask = sub i64 %align, 1
  %filled = or i64 %wanted, %mask
  %shared_bytes = add i64 %filled, 1
  %shared = call ptr @aligned_alloc(i64 %align, i64 %shared_bytes)
  %starved = icmp eq ptr %shared, null
  %first_site = sext i1 %starved to i64
  %t0 = insertvalue %irc.thread zeroinitializer, i64 %first_site, 0
  %t3 = insertvalue %irc.thread %t0, [3 x i64] %block_size, 3
  %t4 = insertvalue %irc.thread %t3, [3 x i64] %grid, 4
  %t5 = insertvalue %irc.thread %t4, ptr %shared, 5
  store %irc.thread %t5, ptr %block
  br i1 %starved, label %fail, label %take
take:
  %first = atomicrmw add ptr %taken, i64 %portion monotonic
  %end = add i64 %first, %portion
  br label %check
check:
  %number = phi i64 [ %first, %take ], [ %next, %advance ]
  %left = icmp ult i64 %number, %blocks
  %reported = load atomic i64, ptr %failure monotonic, align 8
  %is_well = icmp eq i64 %reported, 0
  %goes_on = and i1 %left, %is_well
  br i1 %goes_on, label %run, label %done
run:
  %x = urem i64 %number, %grid_x
  %row = udiv i64 %number, %grid_x
  %y = urem i64 %row, %grid_y
  %z = udiv i64 %row, %grid_y
  %ids = getelementptr %irc.thread, ptr %block, i64 0, i32 2
  call void @irc.store_ids(ptr %ids, i64 %x, i64 %y, i64 %z)
  call void %code(ptr %params, ptr %block)
  %outcome = load i64, ptr %block
  %failed = icmp ne i64 %outcome, 0
  br i1 %failed, label %fail, label %advance
advance:
  %next = add i64 %number, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %check, label %take
fail:
  %site = load i64, ptr %block
  %claim = cmpxchg ptr %failure, i64 0, i64 %site monotonic monotonic
  %is_first = extractvalue { i64, i1 } %claim, 1
  br i1 %is_first, label %record, label %done
record:
  %to = getelementptr i64, ptr %failure, i64 1
  %from = getelementptr i64, ptr %block, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 48, i1 false)
  br label %done
done:
  call void @free(ptr %shared)
  ret ptr null
}

define internal void @irc.store_ids(ptr %ids, i64 %x, i64 %y, i64 %z) alwaysinline #0 {
  store i64 %x, ptr %ids
  %y_field = getelementptr i64, ptr %ids, i64 1
  store i64 %y, ptr %y_field
  %z_field = getelementptr i64, ptr %ids, i64 2
  store i64 %z, ptr %z_field
  ret void
}

; Runs a block whose threads never wait. Once this and the kernel are inlined, the record lives in registers.
define internal void @irc.run_in_turn(ptr %kernel, ptr %params, ptr %block) alwaysinline #0 {
entry:
  %thread = alloca %irc.thread
  %record = load %irc.thread, ptr %block
  %fresh = insertvalue %irc.thread %record, i64 0, 0
  store %irc.thread %fresh, ptr %thread
  %size_x = extractvalue %irc.thread %record, 3, 0
  %size_y = extractvalue %irc.thread %record, 3, 1
  %size_z = extractvalue %irc.thread %record, 3, 2
  %ids = getelementptr %irc.thread, ptr %thread, i64 0, i32 1
  br label %plane
plane:
  %z = phi i64 [ 0, %entry ], [ %next_z, %plane_done ]
  br label %row
row:
  %y = phi i64 [ 0, %plane ], [ %next_y, %row_done ]
  br label %run
run:
  %x = phi i64 [ 0, %row ], [ %next_x, %advance ]
  call void @irc.store_ids(ptr %ids, i64 %x, i64 %y, i64 %z)
  call void %kernel(ptr %params, ptr %thread)
  %site = load i64, ptr %thread
  %threw = icmp ne i64 %site, 0
  br i1 %threw, label %fail, label %advance
advance:
  %next_x = add nuw nsw i64 %x, 1
  %more_x = icmp slt i64 %next_x, %size_x
  br i1 %more_x, label %run, label %row_done
row_done:
  %next_y = add nuw nsw i64 %y, 1
  %more_y = icmp slt i64 %next_y, %size_y
  br i1 %more_y, label %row, label %plane_done
plane_done:
  %next_z = add nuw nsw i64 %z, 1
  %more_z = icmp slt i64 %next_z, %size_z
  br i1 %more_z, label %plane, label %done
fail:
  store i64 %site, ptr %block
  %culprit = getelementptr %irc.thread, ptr %block, i64 0, i32 1
  call void @irc.store_ids(ptr %culprit, i64 %x, i64 %y, i64 %z)
  br label %done
done:
  ret void
}
